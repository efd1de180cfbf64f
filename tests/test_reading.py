import bz2
import csv
import gzip
import io
import json
import lzma
import re
import subprocess
import sys
from codecs import BOM_UTF8

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.conftest import ROOT, corpus_file
from tokenizer_core.corpus.chunks import plan_chunks, read_chunk
from tokenizer_core.corpus.decoding import read_text
from tokenizer_core.corpus.reading import read_documents, read_stream
from tokenizer_core.corpus.records import tables
from tokenizer_core.corpus.sources import find_sources
from tokenizer_core.errors import TokmillError, TokmillNotice
from tokenizer_core.settings.reading import ReadingSettings

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")

TEXTS = [
    "x^ starts like zlib",
    "山高水长，细水长流。",
    "NA",
    "null",
    "007",
    "text",
    "  ",
    '"Yes," she said; 5" wide',
    "a\vb\fc\x1cd\x85e\u2028f\u2029g",
    "zero\0byte 𠮷 \\n",
]
LINES = "\n".join(TEXTS) + "\n"
reusing_the_folder = settings(
    max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def as_table(texts, header=("id", "text"), **dialect):
    out = io.StringIO()
    rows = ([number, text][-len(header) :] for number, text in enumerate(texts))
    csv.writer(out, **dialect).writerows([header, *rows])
    return out.getvalue()


def as_jsonl(texts, **options):
    return "".join(json.dumps({"id": [{}], "text": text}, **options) + "\n" for text in texts)


def as_parquet(column, **options):
    out = io.BytesIO()
    pq.write_table(pa.table({"id": range(len(column)), "text": column}), out, **options)
    return out.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def summary(batches):
    """Rows of (source, row, ordinal, text), the number of empty ones, and the problems."""
    rows, empty, problems = [], 0, []
    for batch in batches:
        batch.texts.validate(full=True)
        columns = batch.source.to_pylist(), batch.row, batch.ordinal, batch.texts.to_pylist()
        rows += zip(*columns, strict=True)
        for account in batch.accounts:
            empty += account.empty
            problems += account.problems
            assert account.skipped == sum(p.action == "skipped" for p in account.problems)
    return rows, empty, problems


def read(path, chunk_sizes=(16, 10**6), **given):
    """What every way of reading gives, at any chunk size, which must be the same."""
    results = []
    for size in chunk_sizes:
        options = ReadingSettings(chunk_size=size, **given)
        results.append(summary(read_documents([path], options)))
        chunks = plan_chunks(find_sources([path]).files, options, path.parent / ".scratch")
        results.append(summary(map(read_chunk, chunks)))
    assert results == results[:1] * len(results)
    return results[0]


def texts_of(path, **given):
    return [text for *_, text in read(path, **given)[0]]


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
}


@pytest.mark.parametrize("name", WAYS)
def test_one_corpus_saved_in_many_ways(tmp_path, name):
    rows, _, _ = read(saved(tmp_path, name, WAYS[name]))
    assert [(ordinal, text) for _, _, ordinal, text in rows] == list(enumerate(TEXTS))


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


@reusing_the_folder
@given(
    st.lists(st.text('a水 \n",;\t', max_size=8), max_size=8),
    st.sampled_from([("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")]),
    st.sampled_from([("text",), ("id", "text")]),
    st.integers(10, 40),
)
def test_tables_give_back_what_the_csv_module_wrote(tmp_path, texts, kind, header, block):
    path = saved(tmp_path, kind[0], as_table(texts, header, delimiter=kind[1]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BLOCK_BYTES", block)
        rows, empty, _ = read(path, quotes="csv")
    expected = [(row, text) for row, text in enumerate(texts, 1) if text]
    assert [(row, text) for _, row, _, text in rows] == expected
    assert empty == texts.count("")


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


def test_speech_across_tsv_rows_is_not_one_value(tmp_path):
    path = saved(tmp_path, "a.tsv", 'id\ttext\n1\t"Wait.\n2\tI am coming."\n')
    assert texts_of(path) == ['"Wait.', 'I am coming."']
    assert texts_of(path, quotes="csv") == ["Wait.\n2\tI am coming."]


def test_a_table_typed_by_hand(tmp_path):
    path = saved(tmp_path, "a.csv", 'id, text\n1, plain\n  \n2, "a, b"\n3,close')
    assert texts_of(path) == ["plain", "a, b", "close"]


def test_a_long_text_repeated_in_parquet_comes_in_bounded_batches(tmp_path):
    column = pa.DictionaryArray.from_arrays([0] * 200, ["a" * 2**20])
    path = saved(tmp_path, "a.parquet", as_parquet(column, store_schema=False))
    sizes = [batch.texts.nbytes >> 20 for batch in read_documents([path])]
    assert sum(sizes) == 200 and max(sizes) < 100


def test_a_quote_inside_a_csv_value_is_text(tmp_path):
    path = saved(tmp_path, "a.csv", 'id,text\n1,a 5" disk\n2,"two\nlines"\n')
    assert texts_of(path) == ['a 5" disk', "two\nlines"]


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


def test_a_bad_byte_in_a_paragraph_is_placed_at_its_line(tmp_path):
    with pytest.raises(TokmillError, match=r"a\.txt:4: not UTF-8"):
        read(saved(tmp_path, "a.txt", b"one\n\ntwo\nthree\xff\n"), document="paragraph")


@pytest.mark.parametrize(
    ("extension", "pack"),
    [
        ("gz", gzip.compress),
        ("zst", zstd),
        ("xz", lzma.compress),
        ("bz2", lambda d: bz2.compress(d, 1)),
    ],
)
def test_a_cut_off_archive_keeps_its_whole_lines(tmp_path, extension, pack):
    lines = [f"line {number**3}" for number in range(20_000)]
    archive = pack("\n".join(lines).encode())
    path = saved(tmp_path, f"a.txt.{extension}", archive[: len(archive) * 9 // 10])
    rows, _, (problem,) = read(path, [10**5], on_error="skip")
    assert rows and [text for *_, text in rows] == lines[: len(rows)]
    assert problem.line == len(rows) + 1
    with pytest.raises(TokmillError, match=f":{problem.line}: .* cut off"):
        read(path, [10**6])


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
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, content, message):
    for size in (4, 10**6):
        options = ReadingSettings(chunk_size=size)
        files = find_sources([saved(tmp_path, name, content)]).files
        with pytest.raises(TokmillError, match=f"{name}.*{message}"):
            list(map(read_chunk, plan_chunks(files, options, tmp_path / "scratch")))


def test_another_text_field(tmp_path):
    frame = pl.DataFrame({"id": [1], "正文": ["水"]})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_csv(tmp_path / "a.csv")
    for path in list(tmp_path.iterdir()):
        assert texts_of(path, text_field="正文") == ["水"]
        with pytest.raises(TokmillError, match="'id', '正文'"):
            read(path)


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv", "a.tsv", "a.txt.gz"])
def test_an_empty_file_has_no_documents(tmp_path, name):
    assert read(saved(tmp_path, name, b"")) == ([], 0, [])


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


def test_python_callers_are_told_what_was_left_out(tmp_path):
    saved(tmp_path, "logo.png", "")
    saved(tmp_path, "a.txt", b"one\n\xff")
    with pytest.warns(TokmillNotice) as notices:
        list(read_documents([tmp_path], ReadingSettings(on_error="skip")))
    assert "logo.png" in str(notices[0].message)
    assert str(notices[1].message) == "a.txt:2: skipped: not UTF-8 (byte 0xff)."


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


def test_an_archive_of_one_endless_line_is_refused(tmp_path):
    path = saved(tmp_path, "a.txt.zst", zstd(b"first\n") + zstd(b"a" * 2**24) * 1000)
    with pytest.raises(TokmillError, match=r"a\.txt\.zst:2: .*limit of 256 MiB"):
        list(read_documents([path], ReadingSettings(on_error="skip")))


def test_read_text_takes_a_dictionary_as_it_was_saved(tmp_path):
    for encoding in ("utf-8-sig", "utf-16", "gbk"):
        path = saved(tmp_path, "words.txt", "蓝莓派 9\r\n好吃 9\r\n".encode(encoding))
        assert read_text(path, "gbk") == "蓝莓派 9\n好吃 9\n"
    with pytest.raises(TokmillError, match=r"words\.txt:2: not UTF-8.*--encoding"):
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
        "from tokenizer_core.corpus.reading import read_stream\n"
        "for batch in read_stream(None):\n"
        "    print(batch.texts.to_pylist(), 'polars' in sys.modules, flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as process:
        for line in (b"one", b"", b"two"):
            process.stdin.write(line + b"\n")
            assert process.stdout.readline() == b"['%s'] False\n" % line
