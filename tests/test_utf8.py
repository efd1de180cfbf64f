import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenizer_core.kernels.utf8 import are_utf8
from tokmill import Segmenter, TokmillError

EDGES = [*b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"]


def decodes(text):
    return text.decode(errors="ignore").encode() == text


def judged(texts):
    return are_utf8(np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *map(len, texts)]))


def test_any_two_first_bytes_at_any_place_are_judged_as_python_does():
    for place in 0, 58, 59, 60, 61, 62, 63, 64, 121, 122:
        for first in EDGES:
            for second in EDGES:
                for rest in b"", b"\x80", b"\x80\x80", b"\x80" + b"a" * 70, b"\x80\x80" + b"a" * 70:
                    text = b"a" * place + bytes([first, second]) + rest
                    assert judged([text]) == decodes(text), text


@settings(max_examples=300)
@given(st.text(min_size=30, max_size=90).map(str.encode), st.lists(st.integers(0, 200), max_size=3))
def test_a_character_cut_between_two_texts_is_found(data, cuts):
    edges = [0, *sorted(cuts), None]
    texts = [data[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)]
    assert judged(texts) == all(map(decodes, texts))


def test_a_polars_column_made_from_bad_arrow_is_refused():
    bad = pa.array([b"fine", "你好".encode("gbk")], pa.large_binary()).view(pa.large_string())
    with pytest.raises(TokmillError, match=r"row 1 .* not UTF-8"):
        Segmenter("pattern").cut_batch(pl.Series(bad))
