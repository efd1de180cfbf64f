"""Plain text: its units, its encodings, and streams of it."""

import re
import subprocess
import sys
from codecs import BOM_UTF8

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import ROOT, corpus_file
from tests.reading.helpers import (
    LINES,
    TEXTS,
    read,
    reusing_the_folder,
    saved,
    texts_of,
)
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import read_text
from tokenizer_core.reading.files import read_stream
from tokenizer_core.settings.reading import ReadingSettings

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")


def plain_documents(text, unit):
    text = re.sub("(?m)^\ufeff+", "", re.sub("\r\n?", "\n", text))
    pattern = {"line": r"[^\n]+", "paragraph": r"[^\n]+(\n[^\n]+)*", "file": r"[^\n]+(\n+[^\n]+)*"}
    return [(text.count("\n", 0, m.start()) + 1, m[0]) for m in re.finditer(pattern[unit], text)]


@reusing_the_folder
@given(
    st.lists(st.text("a水 \n\n\r\ufeff", max_size=25), min_size=3, max_size=3),
    st.sampled_from(["line", "paragraph", "file"]),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(1, 12),
)
def test_text_matches_a_plain_reading(tmp_path, contents, unit, encoding, size):
    expected = []
    for name, content in zip(["a.txt", "b.txt", "c.txt"], contents, strict=True):
        saved(tmp_path / "in", name, content.encode(encoding))
        documents = enumerate(plain_documents(content, unit))
        expected += [(name, row, ordinal, text) for ordinal, (row, text) in documents]
    assert read(tmp_path / "in", (size, 10**6), document=unit)[0] == expected


def test_a_bad_byte_in_a_paragraph_is_placed_at_its_line(tmp_path):
    with pytest.raises(TokmillError, match=r"a\.txt:4: not UTF-8"):
        read(saved(tmp_path, "a.txt", b"one\n\ntwo\nthree\xff\n"), document="paragraph")


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16le"])
def test_a_named_encoding_gives_way_to_a_byte_order_mark(tmp_path, encoding):
    saved(tmp_path / "in", "named.txt", LINES.encode(encoding))
    saved(tmp_path / "in", "marked.txt", BOM_UTF8 + LINES.encode())
    assert texts_of(tmp_path / "in", encoding=encoding) == TEXTS * 2


@pytest.mark.parametrize(
    ("name", "label", "codec"),
    [("pku_test_200.gbk.txt", "gb2312", "gbk"), ("cityu_test_200.big5.txt", "big5", "big5hkscs")],
)
def test_real_chinese_encodings(tmp_path, name, label, codec):
    path = saved(tmp_path, name, corpus_file(f"reference/encodings/{name}").read_bytes())
    expected = list(filter(None, path.read_text(codec).split("\n")))
    assert texts_of(path, chunk_sizes=(5000, 10**6), encoding=label) == expected
    with pytest.raises(TokmillError, match=f"{name}:1: not UTF-8.*--encoding gb18030"):
        read(path)


def test_encodings_go_by_their_web_or_python_names():
    names = {"GB2312": "gbk", "cp936": "gbk", "utf_8_sig": "utf-8", "big5hkscs": "big5"}
    assert {name: ReadingSettings(encoding=name).encoding for name in names} == names
    with pytest.raises(TokmillError, match="--encoding 'klingon': no such encoding"):
        ReadingSettings.checked(encoding="klingon")


def test_a_long_line_is_read_whole(tmp_path):
    line = "山高水长" * 400_000
    assert texts_of(saved(tmp_path, "a.txt", f"a\n{line}\nb"), chunk_sizes=[1000]) == [
        "a",
        line,
        "b",
    ]


def test_read_text_takes_a_dictionary_as_it_was_saved(tmp_path):
    for encoding in ("utf-8-sig", "utf-16", "gbk"):
        path = saved(tmp_path, "words.txt", "蓝莓派 9\r\n好吃 9\r\n".encode(encoding))
        assert read_text(path, "gbk") == "蓝莓派 9\n好吃 9\n"
    with pytest.raises(TokmillError, match=r"words\.txt:2: not UTF-8.*--word-list-encoding"):
        read_text(saved(tmp_path, "words.txt", "a\n好吃".encode("gbk")))
    with pytest.raises(TokmillError, match=r"gone\.txt: cannot be read"):
        read_text(tmp_path / "gone.txt")


def test_a_stream_lines_up_with_its_input(tmp_path):
    path = saved(tmp_path, "a.txt", b"\none\n\n\xff\ntwo\n\n")
    batches = read_stream(path, ReadingSettings(on_error="skip", chunk_size=6))
    assert [t for batch in batches for t in batch.texts.to_pylist()] == [
        "",
        "one",
        "",
        "",
        "two",
        "",
    ]


def test_standard_input_is_answered_before_it_ends():
    script = (
        "import sys\n"
        "from tokenizer_core.reading.files import read_stream\n"
        "for batch in read_stream(None):\n"
        "    print(batch.texts.to_pylist(), 'polars' in sys.modules, flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as process:
        for line in (b"one", b"", b"two"):
            process.stdin.write(line + b"\n")
            assert process.stdout.readline() == b"['%s'] False\n" % line
