import re
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.strategies import any_text
from tokenizer_core import Segmenter
from tokenizer_core.text.lines import NotAnIdError, id_lines, read_id_lines, word_lines

NOT_SPACE = r"[\S\x1c-\x1f]+"  # Only Python takes those four for whitespace.


def text_of(parts):
    return b"".join(parts).decode()


@pytest.mark.parametrize("name", ["mixed", "jieba", "words", "raw"])
@given(st.lists(any_text, max_size=5))
def test_words_are_written_with_one_space_between_them(name, texts):
    segmenter = Segmenter(name, added_tokens=["a a"])
    words = (re.findall(NOT_SPACE, " ".join(segmenter.cut(text))) for text in texts)
    assert text_of(word_lines(segmenter.splitter, texts)) == "".join(
        " ".join(line) + "\n" for line in words
    )


@given(st.lists(st.lists(st.integers(0, 1000), max_size=5), max_size=5))
def test_ids_are_written_as_python_writes_them_and_read_back(lists):
    ids = np.array([i for ids in lists for i in ids], np.uint32)
    offsets = np.array([0, *accumulate(map(len, lists))])
    lines = text_of(id_lines(ids, offsets, 1001)).splitlines()
    assert lines == [" ".join(map(str, ids)) for ids in lists]
    assert read_id_lines(lines, 1001).to_pylist() == lists
    assert read_id_lines(list(map(str, lists)), 1001).to_pylist() == lists


@pytest.mark.parametrize("field", ["1001", "9" * 30, "-1", "1.0", "12x", "x12", "１２", "7;8"])
def test_a_field_that_is_no_id_is_named_with_its_line(field):
    with pytest.raises(NotAnIdError) as caught:
        read_id_lines(["1\u30002", "", f"[3, {field}, 4]", "y"], 1001)
    assert (caught.value.line, caught.value.field) == (2, field)
