"""What holds of every format: the same documents, and each bad record accounted for."""

import bz2
import csv
import gzip
import json
import lzma
import re

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading.helpers import (
    LINES,
    TEXTS,
    as_array,
    as_arrow,
    as_jsonl,
    as_parquet,
    as_table,
    as_tar,
    as_xlsx,
    as_zip,
    files_of,
    read,
    reusing_the_folder,
    saved,
    texts_of,
    zstd,
)
from tokenizer_core.corpus.reading import read_documents
from tokenizer_core.errors import TokmillError, TokmillNotice
from tokenizer_core.reading.chunks import plan_chunks, read_chunks
from tokenizer_core.settings.reading import ReadingSettings

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")


def in_excel(text):
    """XML holds no control characters, so Excel spells them out."""
    return re.sub("[\0-\x1f]", lambda found: f"_x{ord(found[0]):04X}_", text)


CELLS = [["id", "text"], *([number, in_excel(text)] for number, text in enumerate(TEXTS))]
WAYS = {
    "plain.txt": LINES,
    "语料 库/UPPER.TXT": LINES,
    "no-final-newline.txt": LINES[:-1],
    "crlf.txt": LINES.replace("\n", "\r\n"),
    "cr.txt": LINES.replace("\n", "\r"),
    "blank-lines.txt": "\n" + LINES.replace("\n", "\n\r\n"),
    "bom.txt": LINES.encode("utf-8-sig"),
    "joined-boms.txt": b"".join(f"{text}\n".encode("utf-8-sig") for text in TEXTS),
    "notepad.txt": LINES.replace("\n", "\r\n").encode("utf-16"),
    "big-endian.txt": f"\ufeff{LINES}".encode("utf-16-be"),
    "no-extension": LINES,
    "two-members.txt.gz": gzip.compress(LINES[:25].encode()) + gzip.compress(LINES[25:].encode()),
    "two-frames.txt.zst": zstd(LINES[:25].encode()) + zstd(LINES[25:].encode()),
    "a.txt.BZ2": bz2.compress(LINES.encode("utf-16")),
    "a.txt.xz": lzma.compress(LINES.encode()),
    "escaped.jsonl": as_jsonl(TEXTS),
    "windows.ndjson": as_jsonl(TEXTS, ensure_ascii=False).replace("\n", "\r\n \n").encode("utf-16"),
    "a.json.gz": gzip.compress(as_jsonl(TEXTS).encode("utf-8-sig")),
    "a.parquet": as_parquet(TEXTS, row_group_size=3),
    "dictionary.parquet": as_parquet(pa.array(TEXTS).dictionary_encode()),
    "bytes.parquet": as_parquet([text.encode() for text in TEXTS]),
    "a.csv": as_table(TEXTS),
    "excel.csv": as_table(TEXTS, ("ID", "Text"), delimiter=";").encode("utf-8-sig"),
    "hint.csv": "sep=;\r\n" + as_table(TEXTS, delimiter=";"),
    "titled.csv": "My corpus,\n\n" + as_table(TEXTS) + ",\n\n",
    "all-quoted.csv": as_table(TEXTS, quoting=csv.QUOTE_ALL).encode("utf-8-sig")[:-2],
    "one-column.csv": as_table(TEXTS, ["text"], delimiter=";"),
    "joined.csv": as_table(TEXTS[:3]).encode("utf-8-sig") + as_table(TEXTS[3:]).encode("utf-8-sig"),
    "a.csv.zst": zstd(as_table(TEXTS).encode()),
    "quoted.tsv": as_table(TEXTS, delimiter="\t").encode("utf-16"),
    "raw.tsv": "text\tid\n" + LINES.replace("\n", "\t1\n"),
    "raw-one-column.tsv": "text\n" + LINES,
    "lines.json": as_jsonl(TEXTS),
    "array.json": as_array(TEXTS),
    "indented.json": as_array(TEXTS, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "windows.json": as_array(TEXTS, indent="\t").replace("\n", "\r\n").encode("utf-16"),
    "joined-arrays.json.gz": gzip.compress(
        f"{as_array(TEXTS[:4])}\n[]{as_array(TEXTS[4:])}".encode()
    ),
    "jq.json": "\n".join(json.dumps({"id": [1], "text": text}, indent=2) for text in TEXTS),
    "bare.json": json.dumps(TEXTS),
    "stream.arrow": as_arrow(pa.table({"text": TEXTS})),
    "a.feather": as_arrow(pa.table({"text": pa.array(TEXTS, pa.string_view())}), pa.ipc.new_file),
    "coded.arrow": as_arrow(pa.table({"text": pa.array(TEXTS).dictionary_encode()})),
    "a.xlsx": as_xlsx(Sheet=CELLS),
    "sheets.xlsx": as_xlsx(
        About=[["Made in 2020"]], One=[["Title"], [], *CELLS[:4]], No=[], Two=CELLS[:1] + CELLS[4:]
    ),
    "csv.zip": as_zip(
        {"d/a.csv": as_table(TEXTS), "__MACOSX/d/._a.csv": b"\0\5", "README.md": "#"}
    ),
    "parquet.zip": as_zip({"a.parquet": as_parquet(TEXTS)}),
    "any.zip": as_zip({"train.en": LINES}),
    "a.tar": as_tar({"./a.jsonl.gz": gzip.compress(as_jsonl(TEXTS).encode())}),
    "a.tar.gz": as_tar({"a.xlsx": as_xlsx(Sheet=CELLS)}, "gz"),
    "a.tar.zst": zstd(as_tar({"a.txt": LINES})),
    "packed-00001": lzma.compress(LINES.encode()),
    "parquet-00001": as_parquet(TEXTS),
}


@pytest.mark.parametrize("name", WAYS)
def test_one_corpus_saved_in_many_ways(tmp_path, name):
    rows, _, _ = read(saved(tmp_path, name, WAYS[name]))
    assert [(ordinal, text) for _, _, ordinal, text in rows] == list(enumerate(TEXTS))


@reusing_the_folder
@given(
    st.lists(st.sampled_from([b'{"text":', b"}", b"\xff", *(bytes([b]) for b in b'a,\t"\r\n\n')])),
    st.sampled_from(
        [("a.csv", b"id,text\n"), ("a.tsv", b"text\n"), ("a.jsonl", b""), ("a.txt", b"")]
    ),
    st.sampled_from(["skip", "replace"]),
)
def test_any_rubbish_is_accounted_for(tmp_path, parts, kind, on_error):
    content = b"".join(parts)
    rows, empty, problems = read(saved(tmp_path, kind[0], kind[1] + content), on_error=on_error)
    total = len(rows) + empty + sum(problem.action == "skipped" for problem in problems)
    joined_lines = kind[1] and b'"' in content
    assert (
        total <= len(content.splitlines()) if joined_lines else total == len(content.splitlines())
    )


def arrow_of(*texts):
    return as_arrow(pa.table({"text": texts}))


GOOD = '{"text":"one"}\n\n%s\n{"text":"two"}\n'
BAD_RECORDS = [
    ("a.txt", b"one\n\na\xd6b\ntwo\n", 3, r"not UTF-8 \(byte 0xd6\).*--encoding", "a\ufffdb"),
    (
        "a.txt",
        "one\n\na\ud83db\ntwo".encode("utf-16", "surrogatepass"),
        3,
        "not utf-16",
        "a\ufffdb",
    ),
    ("a.jsonl", GOOD % r'{"text":"a\ud83db"}', 3, "lone surrogate", "a\ufffdb"),
    ("a.jsonl", GOOD % r'{"text":"a\udc00b"}', 3, "lone surrogate", "a\ufffdb"),
    ("a.jsonl", GOOD.encode() % b'{"text":"a\xffb"}', 3, "not UTF-8", "a\ufffdb"),
    ("a.jsonl", GOOD % '{"text":"cut', 3, "broken JSON", None),
    ("a.jsonl", GOOD % '{"text":"a"}{"text":"b"}', 3, "broken JSON", None),
    ("a.jsonl", GOOD % '["text"]', 3, "not a JSON object", None),
    ("a.jsonl", GOOD % "null", 3, "not a JSON object", None),
    ("a.jsonl", GOOD % '{"body":"a","id":1}', 3, "--text-field.*'body', 'id'", None),
    ("a.jsonl", GOOD % '{"text":7}', 3, "a number, not text", None),
    ("a.jsonl", GOOD % '{"text":null}', 3, "null, not text", None),
    ("a.jsonl", GOOD % f'{{"text":"a","b":{"[" * 10**5}{"]" * 10**5}}}', 3, "limit of 512", None),
    ("a.json", '[{"text":"one"},\n{"text":7},{"text":"two"}]', 2, "a number, not text", None),
    ("a.json", '[{"text":"one"},{"text" "a"},{"text":"two"}]', 2, "broken JSON in this", None),
    ("a.json", '[{"text":"one"},null,{"text":"two"}]', 2, "not a JSON object", None),
    ("a.json", '[{"text":"one"},{"text":"two"},{"text":"th', 3, "cut off", None),
    ("a.json", '[{"text":"one"},{"text":"two"},', 3, "cut off", None),
    ("a.json", '[{"text":"one"},{"text":"two"}] x', 3, "broken from here", None),
    ("a.json", b'[{"text":"one"},{"text":"a\xffb"},{"text":"two"}]', 2, "not UTF-8", "a\ufffdb"),
    ("a.arrow", arrow_of("one", "two")[:-8], 3, "end mark", None),
    ("a.arrow", arrow_of("one", "two") * 2, 3, "end mark", None),
    ("a.arrow", arrow_of("one", "a?b", "two").replace(b"a?b", b"a\xffb"), 2, "UTF-8", "a\ufffdb"),
    ("a.csv", 'id,text\n"1\n",one\n2,a,b\n3,two\n', 4, "header's 2 columns", None),
    ("a.csv", "id,text\n1,one\n2\n3,two\n", 3, "header's 2 columns", None),
    ("a.csv", 'id,text\n1,one\n2,"open\n3,two\n', 3, "--quotes none", None),
    ("a.csv", 'id,text\n1,one\n2,"open\n3,"two"\n', 3, "--quotes none", None),
    ("a.csv", b"id,text\n1,one\n2,a\xffb\n3,two\n", 3, "not UTF-8", "a\ufffdb"),
    ("a.parquet", as_parquet(["one", "", None, "two"]), 3, "null, not text", None),
    ("a.parquet", as_parquet([b"one", b"a\xffb", b"two"]), 2, "not UTF-8", "a\ufffdb"),
]


@pytest.mark.parametrize("case", BAD_RECORDS, ids=lambda case: f"{case[0]}-{case[3][:12]}")
def test_a_bad_record_stops_or_is_listed(tmp_path, case):
    name, content, line, cause, mended = case
    path = saved(tmp_path, name, content)
    with pytest.raises(TokmillError, match=f"{name}:{line}: .*{cause}"):
        read(path)
    for on_error, middle in (("skip", None), ("replace", mended)):
        rows, _, (problem,) = read(path, on_error=on_error)
        assert [text for *_, text in rows] == list(filter(None, ["one", middle, "two"]))
        assert (problem.line, problem.action) == (line, "replaced" if middle else "skipped")


def test_brackets_in_a_json_string_are_not_nesting(tmp_path):
    text = '\\"' + "[{" * 1000
    assert texts_of(saved(tmp_path, "a.jsonl", as_jsonl([text]))) == [text]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,type,body\n1,text,hello\n", "'id', 'type', 'body'"),
        ("a.csv", "text,text\na,b\n", "more than one column"),
        ("a.csv", "编号,正文\n1,水\n".encode("gbk"), "--encoding"),
        ("a.parquet", as_parquet([1]), "holds int64, not text"),
        ("a.parquet", as_parquet(["a"])[:-9], "cut off or damaged"),
        ("a.txt.gz", b"not packed", "cut off or damaged"),
        ("a.txt", "red fox\n".encode("utf-16-le"), "--encoding utf-16le"),
        ("a.txt", "рыжая лиса\nи кот\n".encode("utf-16-be"), "--encoding utf-16le"),
        ("a.txt", "red fox\n".encode("utf-32"), "UTF-32"),
        ("a.xlsx", as_xlsx(Sheet=[["id", "body"]]), "'id', 'body'"),
        ("a.xlsx", as_xlsx(Sheet=CELLS)[:-30], "damaged"),
        ("a.arrow", b"not Arrow", "cut off or damaged"),
        ("a.arrow", arrow_of("abc", "de").replace(b"\3\0\0\0\5", b"\3\0\0\x70\5"), "damaged"),
    ],
    ids=range(13),
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, content, message):
    for size in (4, 10**6):
        options = ReadingSettings(chunk_size=size)
        files = files_of(saved(tmp_path, name, content), options)
        with pytest.raises(TokmillError, match=f"{name}.*{message}"):
            list(read_chunks(plan_chunks(files, tmp_path / "scratch")))


def test_another_text_field(tmp_path):
    frame = pl.DataFrame({"id": [1], "正文": ["水"]})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_csv(tmp_path / "a.csv")
    for path in list(tmp_path.iterdir()):
        assert texts_of(path, text_field="正文") == ["水"]
        with pytest.raises(TokmillError, match="'id', '正文'"):
            read(path)


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv", "a.tsv", "a.txt.gz", "a.json"])
def test_an_empty_file_has_no_documents(tmp_path, name):
    assert read(saved(tmp_path, name, b"")) == ([], 0, [])


def test_python_callers_are_told_what_was_left_out(tmp_path):
    saved(tmp_path, "logo.png", "")
    saved(tmp_path, "a.txt", b"one\n\xff")
    with pytest.warns(TokmillNotice) as notices:
        list(read_documents([tmp_path], ReadingSettings(on_error="skip")))
    assert "logo.png" in str(notices[0].message)
    assert str(notices[1].message) == "a.txt:2: skipped: not UTF-8 (byte 0xff)."
