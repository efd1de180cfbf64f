"""Choosing fields: several, by path or by number, and those that are kept beside the text."""

import io
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading.helpers import (
    as_arrow,
    as_xlsx,
    files_of,
    found_in,
    read,
    reusing_the_folder,
    saved,
    texts_of,
)
from tokenizer_core.errors import TokmillError
from tokenizer_core.reading import fields
from tokenizer_core.reading.chunks import plan_chunks, read_chunks
from tokenizer_core.reading.fields import check_fields, kept_schema, settings_used_by
from tokenizer_core.reading.files import read_files, read_stream
from tokenizer_core.reading.records import json_arrays, jsonl, tables
from tokenizer_core.reading.sources import find_sources
from tokenizer_core.settings.datasets import Dataset
from tokenizer_core.settings.reading import ReadingSettings

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")


def table_of(records):
    return pa.Table.from_struct_array(pa.array(records))


def parquet_of(table):
    out = io.BytesIO()
    pq.write_table(table, out, row_group_size=2)
    return out.getvalue()


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


SAVERS = {
    "a.jsonl": lines_of,
    "a.json": lambda records: json.dumps(records, indent=1, ensure_ascii=False),
    "a.parquet": lambda records: parquet_of(table_of(records)),
    "a.arrow": lambda records: as_arrow(table_of(records)),
}
ALPACA = [
    {"instruction": "说一句天气。", "input": "", "output": "风很大。"},
    {"instruction": "翻译。", "input": "wind", "output": "风"},
    {"instruction": "问好。", "output": "你好。"},
]
CHATS = [
    {"messages": [{"role": "user", "content": "Hi"}, {"content": ""}, {"content": "Bye"}]},
    {"messages": []},
    {"messages": [{"role": "tool"}, None, {"content": "Done"}]},
]
CASES = [
    (
        ALPACA,
        ["instruction", "input", "output"],
        ["说一句天气。\n风很大。", "翻译。\nwind\n风", "问好。\n你好。"],
    ),
    (CHATS, "messages.content", ["Hi\nBye", "Done"]),
    (
        [{"段落": [{"内容": "风很大。"}, {"内容": "照常开放。"}]}],
        "段落.内容",
        ["风很大。\n照常开放。"],
    ),
    ([{"t": {"zh": "水", "en": "water"}}], ["t.en", "t.zh"], ["water\n水"]),
    ([{"a": [["x", "y"], [], ["z"]]}, {"a": [["w"]]}], "a", ["x\ny\nz", "w"]),
    ([{"a": {"b": "path"}, "a.b": "name"}], "a.b", ["name"]),
    ([{"a.b": {"c": "both"}}], "a.b.c", ["both"]),
]


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize(("records", "field", "expected"), CASES, ids=range(len(CASES)))
def test_fields_and_paths(tmp_path, monkeypatch, name, records, field, expected):
    monkeypatch.delattr(jsonl, "_examined")  # Good records never take the slow way.
    assert texts_of(saved(tmp_path, name, SAVERS[name](records)), text_field=field) == expected


def test_a_dotted_name_wins_in_any_record(tmp_path):
    records = [{"a": {"b": "path"}}] * 2000 + [{"a": {"b": "path"}, "a.b": "name"}]
    path = saved(tmp_path, "a.jsonl", lines_of(records))
    assert texts_of(path, chunk_sizes=[10**6], text_field="a.b")[-2:] == ["path", "name"]
    path = saved(tmp_path, "a.jsonl", lines_of({"t": "t"} | one for one in records[:-3:-1]))
    assert texts_of(path, text_field=["t", "a.b"]) == ["t\nname", "t\npath"]


@pytest.mark.parametrize("name", SAVERS)
def test_a_list_without_the_field_is_a_bad_record(tmp_path, name):
    path = saved(tmp_path, name, SAVERS[name]([*CHATS, {"messages": [{"value": "lost"}]}]))
    with pytest.raises(TokmillError, match=rf"{name}:4: .*messages\.content"):
        read(path, text_field="messages.content")


VALUES = st.recursive(
    st.text('a水\\"[]{},: \n', max_size=6) | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('\\"]'), inner, max_size=2),
    max_leaves=4,
)


@reusing_the_folder
@given(
    st.lists(st.tuples(st.text('a水\\"[]{},\n', max_size=8), VALUES), max_size=6),
    st.sampled_from([None, 0, 2]),
    st.booleans(),
    st.integers(1, 60),
)
def test_json_gives_back_what_the_json_module_wrote(tmp_path, pairs, indent, is_array, block):
    records = [{"other": other, "text": text} for text, other in pairs]
    parts = [json.dumps(one, indent=indent) for one in ([records] if is_array else records)]
    path = saved(tmp_path, "a.json", "\n".join(parts))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_arrays, "BLOCK_BYTES", block)
        rows, _, problems = read(path)
    expected = [(row, text) for row, (text, _) in enumerate(pairs, 1) if text]
    assert ([(row, text) for _, row, _, text in rows], problems) == (expected, [])


def test_a_json_array_comes_in_bounded_batches(tmp_path):
    path = saved(tmp_path, "a.json", json.dumps([{"text": "a" * 1000}] * 10_000))
    sizes = [len(batch) for batch in read_files(files_of(path, ReadingSettings()), 1)]
    assert sum(sizes) == 10_000 and max(sizes) < 2500


def kept_of(files_at, scratch):
    """The places of the documents, which every way of reading must agree on."""
    found = []
    for size in (8, 10**6):
        files = files_at(size)
        for batches in (read_files(files, 1), read_chunks(plan_chunks(files, scratch))):
            tables = [batch.table for batch in batches]
            assert all(pa.schema(list(t.schema)[5:]) == kept_schema(files) for t in tables)
            found.append(pa.concat_tables(tables))
    assert found == found[:1] * len(found)
    return found[0].drop_columns(["dataset", "source", "row", "hash"])


def kept_in(path, *names, **given):
    def files_at(size):
        return files_of(path, ReadingSettings(keep_fields=names, chunk_size=size, **given))

    return kept_of(files_at, path.parent / ".scratch")


@pytest.mark.parametrize("name", SAVERS)
def test_kept_fields_keep_their_types(tmp_path, name):
    meta = {"url": "u", "year": 2020}
    records = [
        {"text": "one", "id": 1, "score": 1.0, "ok": True, "tags": ["a"], "meta": meta},
        {"text": "", "id": 2},
        {"text": "two", "day": "2020-01-01", "score": 0.5, "tags": [], "source": "web"},
    ]
    names = ["id", "score", "ok", "tags", "meta", "meta.year", "day", "source"]
    kept = kept_in(saved(tmp_path, name, SAVERS[name](records)), *names)
    expected = {
        "text": ["one", "two"],
        "id": [1, None],
        "score": [1.0, 0.5],
        "ok": [True, None],
        "tags": [["a"], []],
        "meta": [meta, None],
        "meta.year": [2020, None],
        "day": [None, "2020-01-01"],
        "kept_source": [None, "web"],
    }
    assert kept.to_pydict() == expected
    assert kept.schema.types[1:] == pa.table(expected).schema.types[1:]


def test_stored_types_are_kept_as_stored(tmp_path):
    table = pa.table({"text": ["a"], "label": pa.array([1], pa.int8()), "day": [date(2020, 1, 2)]})
    kept = kept_in(saved(tmp_path, "a.parquet", parquet_of(table)), "label", "day")
    assert kept.drop_columns("text") == table.drop_columns("text")


ROWS = [["label", "code", "score", "text"], [1, "007", 4.5, "很好"], [None, "8", 3, "太差"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "label,code,score,text\n1,007,4.5,很好\nlabel,code,score,text\n,8,3,太差\n"),
        ("a.xlsx", as_xlsx(Sheet=ROWS)),
    ],
    ids=["csv", "xlsx"],
)
def test_a_table_s_numbers_are_numbers_unless_that_would_change_them(tmp_path, name, content):
    kept = kept_in(saved(tmp_path, name, content), "label", "code", "score").drop_columns("text")
    assert kept == pa.table({"label": [1, None], "code": ["007", "8"], "score": [4.5, 3.0]})


@pytest.mark.parametrize("name", ["a.txt", "a.tsv", "a.csv"])
def test_columns_by_number(tmp_path, name):
    content = '体育\t今天河边的风很大。\n财经\t他说, "涨了"。\n'
    if name == "a.csv":
        content = '体育,今天河边的风很大。\n财经,"他说, ""涨了""。"\n'
    path = saved(tmp_path, name, content)
    assert kept_in(path, "1", header=False, text_field=2).to_pydict() == {
        "text": ["今天河边的风很大。", '他说, "涨了"。'],
        "1": ["体育", "财经"],
    }
    with pytest.raises(TokmillError, match=r"'1', '2'.*numbers"):
        read(path, header=False)


def test_all_datasets_share_one_schema(tmp_path):
    web = saved(tmp_path, "web.jsonl", lines_of([{"text": "a", "body": "b", "id": 7, "n": 1}]))
    shop = saved(tmp_path, "shop.csv", "id,n,text\nx9,0.5,c\n")
    book = saved(tmp_path, "book.txt", "d\n")

    def files_at(size):
        return find_sources(
            Dataset(name=str(number), inputs=[path], chunk_size=size, **given)
            for number, (path, given) in enumerate(
                [
                    (book, {}),
                    (web, {"keep_fields": ["id", "n"]}),
                    (web, {"text_field": "body"}),
                    (shop, {"keep_fields": ["n", "id"]}),
                ]
            )
        ).files

    assert kept_of(files_at, tmp_path / "scratch").to_pydict() == {
        "text": ["d", "a", "b", "c"],
        "id": [None, "7", None, "x9"],
        "n": [None, 1.0, None, 0.5],
    }


LATE = {
    "a.csv": ("id,text\n1,a\n2,b\n" + "3,c\n" * 9 + "007,d\n", 13, "007"),
    "a.jsonl": ('{"id":1,"text":"a"}\n' * 5 + '{"id":"x","text":"b"}', 6, "x"),
    "b.jsonl": ('{"id":{"a":1},"text":"a"}\n' * 5 + '{"id":{"b":2},"text":"b"}', 6, '{"b": 2}'),
}


@pytest.mark.parametrize("name", LATE)
def test_a_later_value_of_another_type_stops_the_run(tmp_path, monkeypatch, name):
    monkeypatch.setattr(fields, "_MOST_RECORDS", 2)
    monkeypatch.setattr(tables, "BLOCK_BYTES", 20)
    content, line, last = LATE[name]
    path = saved(tmp_path, name, content)
    with pytest.raises(TokmillError, match=f"{name}:{line}: .*--keep-field id:text"):
        read(path, [10**6], keep_fields="id", on_error="skip")
    assert kept_in(path, "id:text")["id"][-1].as_py() == last


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"id,text\na\xff,one\nb,two\n"),
        ("a.jsonl", b'{"id":"a\xff","text":"one"}\n{"id":"b","text":"two"}'),
    ],
    ids=["csv", "jsonl"],
)
def test_bad_bytes_in_a_kept_field_make_a_bad_record(tmp_path, name, content):
    path = saved(tmp_path, name, content)
    with pytest.raises(TokmillError, match="not UTF-8"):
        kept_in(path, "id")
    assert kept_in(path, "id", on_error="skip")["id"].to_pylist() == ["b"]
    assert kept_in(path, "id", on_error="replace")["id"].to_pylist() == ["a\ufffd", "b"]


def test_an_empty_record_keeps_its_fields(tmp_path):
    path = saved(tmp_path, "a.csv", "label,text\n1,很好\n0,\n0,太差\n")
    batches = read_files(found_in(path, keep_fields="label").files, 1, every_record=True)
    table = pa.concat_tables(batch.table for batch in batches).select(["text", "label"])
    assert table.to_pydict() == {"text": ["很好", "", "太差"], "label": [1, 0, 0]}


@pytest.mark.parametrize("name", [*SAVERS, "a.csv", "a.xlsx"])
@pytest.mark.parametrize(
    "given",
    [{"text_field": "typo"}, {"text_field": ["text", "typo"]}, {"keep_fields": "typo"}],
    ids=["text", "second", "kept"],
)
def test_a_wrong_field_is_refused_with_those_that_exist(tmp_path, name, given):
    others = {"a.csv": "id,text\n1,a\n", "a.xlsx": as_xlsx(Sheet=[["id", "text"], [1, "a"]])}
    path = saved(tmp_path, name, others.get(name) or SAVERS[name]([{"id": 1, "text": "a"}]))
    check_fields(found_in(path).files)
    for on_error in ("stop", "skip"):
        with pytest.raises(TokmillError, match=r"no field 'typo'.*'id', 'text'"):
            check_fields(found_in(path, on_error=on_error, **given).files)


def test_the_fields_that_exist_are_listed_as_paths(tmp_path):
    path = saved(tmp_path, "a.jsonl", lines_of(CHATS))
    for field in ("text", "messages", "messages.contnet"):
        with pytest.raises(TokmillError, match=r"messages\.role.*messages\.content"):
            check_fields(found_in(path, text_field=field).files)


def test_checking_opens_few_of_many_files(tmp_path, monkeypatch):
    (file,) = found_in(saved(tmp_path, "a.jsonl", '{"text":"a"}')).files
    opened, open_file = [], fields.open_file
    monkeypatch.setattr(fields, "open_file", lambda file: opened.append(file) or open_file(file))
    check_fields([file] * 100_000)
    assert len(opened) == 16


def test_each_reading_setting_acts_on_some_kinds_of_file(tmp_path):
    text = found_in(saved(tmp_path, "a.txt", "a")).files
    table = found_in(saved(tmp_path, "a.csv", "text")).files
    every = set(ReadingSettings.model_fields)
    assert every - settings_used_by(text) == {"text_field", "keep_fields", "header", "quotes"}
    assert every - settings_used_by(table) == {"document"}
    with pytest.raises(TokmillError, match="--text-field does nothing"):
        list(read_stream(tmp_path / "a.txt", ReadingSettings(text_field="text")))
