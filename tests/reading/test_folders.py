"""Which files of a folder are read, and as what."""

import json

import pytest

from tests.reading.helpers import as_jsonl, found_in, read, saved, summary, texts_of
from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.files import read_files
from tokenizer_core.reading.sources import find_sources, passed_over
from tokenizer_core.settings.datasets import Dataset

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")


def test_json_in_a_folder_is_read_if_it_holds_records(tmp_path):
    saved(tmp_path, "a.json", as_jsonl(["one", "two"]))
    saved(tmp_path, "b.json", json.dumps([{"text": "three"}], indent=2))
    saved(tmp_path, "c.json", json.dumps({"text": "four"}, indent=2))
    others = {
        "dataset_info.json": json.dumps({"text": "About the data"}),
        "labels.json": '["good", "bad"]',
        "settings.json": '{\n  // A comment.\n  "size": 1\n}',
        "vocab.json": json.dumps({"text": 5} | {str(n): n for n in range(10_000)}),
    }
    for name, content in others.items():
        saved(tmp_path, name, content)
    assert texts_of(tmp_path) == ["one", "two", "three", "four"]
    assert [s.path for s in found_in(tmp_path).skipped] == [f"{tmp_path}/{n}" for n in others]


def test_json_lines_with_no_extension(tmp_path):
    path = saved(tmp_path, "AA/wiki_00", '{"url": "u", "text": "one"}\n{"text": "two"}\n')
    saved(tmp_path, "README.md", "# About")
    for given in (path, tmp_path):
        assert texts_of(given, text_field="text") == ["one", "two"]
        assert texts_of(given, format="jsonl") == ["one", "two"]
    with pytest.raises(TokmillError, match=r"wiki_00: .*--text-field.*--format jsonl"):
        read(path)
    assert "--format jsonl" in passed_over(found_in(path.parent).skipped)
    assert texts_of(path, format="text")[1] == '{"text": "two"}'


def test_a_folder_that_datasets_saved(tmp_path):
    datasets = pytest.importorskip("datasets")
    datasets.Dataset.from_dict({"text": ["one", "two"]}).save_to_disk(tmp_path / "in", num_shards=2)
    datasets.load_from_disk(tmp_path / "in").map(lambda record: {"size": 3})
    assert list((tmp_path / "in").glob("cache-*.arrow"))
    assert texts_of(tmp_path / "in") == ["one", "two"]


def test_a_readme_is_text_only_among_markdown(tmp_path):
    saved(tmp_path, "README.md", "# About\n")
    saved(tmp_path, "guide/start.md", "# Start\n")
    assert texts_of(tmp_path) == ["# About\n", "# Start\n"]
    saved(tmp_path, "train.jsonl", as_jsonl(["one"]))
    assert texts_of(tmp_path) == ["# Start\n", "one"]


def test_a_source_tree_is_passed_over_in_one_line_or_read_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(70):
        saved(tmp_path, f"code/{number % 2}/{number}.py", "pass\n")
    saved(tmp_path, "code/logo.png", "")
    saved(tmp_path, "code/built", b"\x7fELF\2\1\1\0\0\0")
    files, skipped = found_in("code")
    assert (files, passed_over([])) == ([], "")
    assert passed_over(skipped) == (
        "Passed over 72 files: 70 .py (not known to be text: to read such files, give --format "
        "text, or name them as in 'code/**/*.py'); built, logo.png (not text or a table that "
        "tokmill reads)."
    )
    assert texts_of(tmp_path / "code/**/*.py") == ["pass\n"] * 70
    assert texts_of(tmp_path / "code", format="text") == ["pass\n"] * 70


def test_gbk_among_utf8_needs_a_dataset_of_its_own(tmp_path):
    line = "清晨六点，河边的磨坊已经亮起了灯。"
    old = saved(tmp_path, "a.txt", line.encode("gbk"))
    saved(tmp_path, "b.txt", line)
    with pytest.raises(TokmillError, match=r"a\.txt:1: not UTF-8 \S+ \S+ Give .* dataset of their"):
        read(tmp_path)
    for size in (8, 10**6):
        with pytest.raises(TokmillError, match=r"b\.txt:1: this file is UTF-8.*dataset of their"):
            read(tmp_path, [size], encoding="gbk", on_error="replace")

    new = Dataset(name="new", inputs=[tmp_path])
    own = Dataset(name="old", inputs=[old], encoding="gbk")
    for datasets in ([new, own], [own, new]):
        files, skipped = find_sources(datasets)
        assert [text for *_, text in summary(read_files(files, 1))[0]] == [line, line]
        assert not skipped


@pytest.mark.parametrize("side", ["src", "en", "ms", "tr"])
def test_a_named_side_of_a_parallel_corpus_is_text(tmp_path, side):
    assert texts_of(saved(tmp_path, f"train.{side}", "bir\niki\n")) == ["bir", "iki"]
