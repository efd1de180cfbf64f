"""--document auto: running text keeps its line ends, and other files have a document a line."""

import gzip
import random
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import ROOT, corpus_file
from tests.reading.helpers import read, reusing_the_folder, saved, texts_of
from tokenizer_core.corpus.reading import read_documents
from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.files import read_stream
from tokenizer_core.reading.records import running_text

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")

ENGLISH = (ROOT / "data/en.txt").read_text()
CHINESE = (ROOT / "data/zh.txt").read_text()


def wrapped(text, width):
    return "\n\n".join(textwrap.fill(part, width) for part in text.split("\n\n")) + "\n"


RUNNING = {
    "novel.txt": "\n\nCHAPTER I\n\n" + wrapped(ENGLISH, 70),
    "contents.txt": "".join(f"CHAPTER {n}\n" for n in range(365)) + wrapped(ENGLISH * 9, 70),
    "capitals.txt": wrapped(ENGLISH.upper(), 70),
    "excerpt.txt": wrapped(ENGLISH[:700], 70),
    "narrow.txt": wrapped(ENGLISH, 45),
    "小说.txt": wrapped(CHINESE.replace("。\n", "。"), 30),
    "indented.txt": textwrap.indent(CHINESE, "\u3000\u3000"),
    "notes.md": "# Title\n\n- one\n- two",
    "a.py": "\n\nimport os\n  \n\n",
    "script": "#!/bin/sh\necho hi\n",
    "a.cs": "class A {\nint b;\n}\n",
}
BY_LINE = {
    "en.txt": ENGLISH,
    "zh.txt": CHINESE,
    "headlines.txt": "".join(f"第{n}届全国小麦丰收节在河边的磨坊开幕\n" for n in range(50)),
    "counts.txt": "".join(f"{n:7} word\n" for n in range(50)),
    "spaced.txt": textwrap.indent(ENGLISH.lower().replace(".", ""), " "),
    "train.cs": "Dobrý den.\nNa shledanou.\n",
}
SAVED_AS = {
    "clean": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


def chosen(path):
    return {account.document for batch in read_documents([path]) for account in batch.accounts}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("name", RUNNING)
def test_running_text_is_the_file(tmp_path, name, way):
    path = saved(tmp_path, name, SAVED_AS[way](RUNNING[name]))
    assert read(path) == ([(name, 1, 0, RUNNING[name])], 0, [])
    assert chosen(path) == {"file"}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("name", BY_LINE)
def test_lines_that_stand_alone_are_documents(tmp_path, name, way):
    path = saved(tmp_path, name, SAVED_AS[way](BY_LINE[name]))
    assert texts_of(path, chunk_sizes=(500, 10**6)) == list(filter(None, BY_LINE[name].split("\n")))
    assert chosen(path) == {"line"}


@pytest.mark.parametrize("name", ["novel.txt", "en.txt"])
def test_empty_rows_and_compression_do_not_sway_the_choice(tmp_path, name):
    text = (RUNNING | BY_LINE)[name]
    spaced = gzip.compress(text.replace("\n", "\n\n \n").encode())
    assert chosen(saved(tmp_path, f"{name}.gz", spaced)) == chosen(saved(tmp_path, name, text))


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("botchan.txt", "file"),
        ("timemachine.txt", "file"),
        ("devils_dictionary.txt", "file"),
        ("luxun_stories.txt", "line"),
        ("ptb/ptb.valid.txt", "line"),
        ("sighan2005/msr_test.utf8", "line"),
        ("sighan2005/pku_test_gold.utf8", "line"),
        ("stopwords/baidu_stopwords.txt", "line"),
    ],
)
def test_real_files(name, document):
    assert chosen(corpus_file(f"reference/{name}")) == {document}


@reusing_the_folder
@given(
    st.lists(st.text("a水 \n\n\r", max_size=60), min_size=3, max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_the_pieces_of_each_file_join_to_its_text(tmp_path, contents, encoding):
    for name, content in zip("abc", contents, strict=True):
        saved(tmp_path / "in", f"{name}.md", content.encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running_text, "PIECE_BYTES", 16)
        rows, _, _ = read(tmp_path / "in")
    for name, content in zip("abc", contents, strict=True):
        text = ""
        for _, row, _, piece in (one for one in rows if one[0] == f"{name}.md"):
            assert row == text.count("\n") + 1 and text[-1:] in ("", "\n")
            text += piece
        assert text == content.replace("\r\n", "\n").replace("\r", "\n")


def test_cuts_follow_the_content(tmp_path, monkeypatch):
    monkeypatch.setattr(running_text, "PIECE_BYTES", 2000)
    draw = random.Random(0)
    text = "".join(f"value = {draw.random()}\n" for _ in range(2000))

    def pieces(content):
        return texts_of(saved(tmp_path, "a.py", content), chunk_sizes=(700, 10**6))

    before = pieces(text)
    assert len(before) > 25 and max(map(len, before)) <= 2000
    assert pieces(text.replace("\n", "\r\n")) == before
    assert pieces(text + "more = 1\n" * 500)[: len(before) - 1] == before[:-1]
    assert len({*before} - {*pieces("first = 0\n" * 30 + text)}) <= 5


def test_a_bad_byte_in_running_text_is_placed_at_its_line(tmp_path):
    saved(tmp_path, "a.md", "")
    saved(tmp_path, "b.md", b"one\n\ntwo\xff\n")
    with pytest.raises(TokmillError, match=r"b\.md:3: not UTF-8"):
        read(tmp_path)


def test_a_filter_takes_a_line_at_a_time(tmp_path):
    (batch,) = read_stream(saved(tmp_path, "a.md", "# Title\n\ntext\n"))
    assert batch.texts.to_pylist() == ["# Title", "", "text"]
