import gzip
import os
import pickle
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.reading.helpers import as_jsonl, as_parquet, as_table, files_of, saved, summary
from tokenizer_core.errors import TokmillError
from tokenizer_core.reading import parts
from tokenizer_core.reading.chunks import plan_chunks, read_chunks
from tokenizer_core.reading.sources import find_sources
from tokenizer_core.settings.datasets import plain_datasets
from tokenizer_core.settings.reading import ReadingSettings

SAVERS = {
    "a.txt": lambda texts: "\n".join(texts).encode(),
    "a.txt.gz": lambda texts: gzip.compress("\n".join(texts).encode()),
    "wide.txt": lambda texts: "\n".join(texts).encode("utf-16"),
    "a.jsonl": as_jsonl,
    "a.csv": as_table,
    "a.parquet": as_parquet,
}


def numbered(count):
    return [f"document {number}" for number in range(count)]


def plan(root, chunk_size=2000, **given):
    options = ReadingSettings(chunk_size=chunk_size, **given)
    return plan_chunks(files_of(root / "in", options), root / "scratch")


def keys(root, **given):
    return [chunk.key for chunk in plan(root, **given)]


def texts_in(chunks):
    return [text for *_, text in summary(read_chunks(chunks))[0]]


def found(inputs, exclude):
    return find_sources(plain_datasets(inputs, ReadingSettings()), exclude)


def sources(*inputs, exclude=()):
    return [file.source for file in found(inputs, exclude).files]


@pytest.mark.parametrize("name", SAVERS)
def test_chunks_are_bounded_and_appending_changes_only_the_last(tmp_path, name):
    saved(tmp_path / "in", name, SAVERS[name](numbered(1000)))
    before = keys(tmp_path)
    saved(tmp_path / "in", name, SAVERS[name](numbered(1100)))
    after = pickle.loads(pickle.dumps(plan(tmp_path)))

    assert len(before) > 5
    assert [chunk.key for chunk in after[: len(before) - 1]] == before[:-1]
    assert texts_in(after) == numbered(1100)
    assert max(len("".join(texts_in([chunk]))) for chunk in after) <= 2000


@pytest.mark.parametrize("count", [10, 1000])
def test_keys_follow_content_names_and_settings_but_not_place_or_time(tmp_path, count):
    content = "\n".join(numbered(count))
    path = saved(tmp_path / "in", "a.txt", content)
    first, status = keys(tmp_path), path.stat()
    saved(tmp_path / "moved/in", "a.txt", content)
    assert keys(tmp_path / "moved") == first
    assert not {*keys(tmp_path, document="paragraph")} & {*first}

    path.write_text(content.replace("d", "D", 1))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    edited = keys(tmp_path)
    assert edited[0] != first[0] and edited[1:] == first[1:]

    path.rename(path.with_name("b.txt"))
    assert not {*keys(tmp_path)} & {*edited}


def test_one_new_small_file_changes_its_own_group(tmp_path):
    for number, text in enumerate(numbered(600)):
        saved(tmp_path / "in", f"{number:03}.txt", text)
    chunks = plan(tmp_path)
    assert 6 <= len(chunks) <= 30
    assert max(chunk.size for chunk in chunks) <= 2000
    assert texts_in(chunks) == numbered(600)
    changed = []
    for number in range(0, 600, 50):
        path = saved(tmp_path / "in", f"{number:03}-new.txt", "new")
        changed.append(len({*keys(tmp_path)} - {chunk.key for chunk in chunks}))
        path.unlink()
    assert sorted(changed)[-3] == 1 and max(changed) <= 2  # A full group splits in two.


def test_small_files_of_every_kind_share_a_chunk(tmp_path):
    for folder in "abc":
        for name, save in SAVERS.items():
            saved(tmp_path / "in" / folder, name, save(["one", "", "two"]))
    (chunk,) = plan(tmp_path, chunk_size=10**6)
    names = [f"{folder}/{name}" for folder in "abc" for name in sorted(SAVERS)]
    expected = [row for name in names for row in ((name, 1, 0, "one"), (name, 3, 1, "two"))]
    assert summary(read_chunks([chunk])) == (expected, 18, [])


def test_an_unchanged_archive_is_not_unpacked_again(tmp_path, monkeypatch):
    saved(tmp_path / "in", "a.txt.gz", SAVERS["a.txt.gz"](numbered(1000)))
    first = keys(tmp_path)
    monkeypatch.delattr(parts, "parsed_blocks")
    assert keys(tmp_path) == first


def test_a_damaged_scratch_folder_mends_and_an_unused_one_empties(tmp_path):
    path = saved(tmp_path / "in", "a.txt.gz", SAVERS["a.txt.gz"](numbered(300)))
    chunks = plan(tmp_path)
    for stored in list((tmp_path / "scratch").iterdir()):
        stored.write_bytes(stored.read_bytes()[:-1])
        assert texts_in(plan(tmp_path)) == numbered(300)

    stored = next((tmp_path / "scratch").glob("*.records"))
    stored.write_bytes(stored.read_bytes()[::-1])
    with pytest.raises(TokmillError, match=r"damaged\. Run again"):
        texts_in(chunks)
    assert texts_in(plan(tmp_path)) == numbered(300)

    mine = saved(tmp_path / "scratch", "notes.plan", "not tokmill's")
    path.unlink()
    assert plan(tmp_path) == []
    assert list((tmp_path / "scratch").iterdir()) == [mine]


@pytest.mark.parametrize("count", [10, 1000])
def test_a_file_may_grow_after_planning_but_not_change(tmp_path, count):
    content = "\n".join(numbered(count))
    path = saved(tmp_path / "in", "a.txt", content)
    chunks = plan(tmp_path)
    path.write_text(content + " and more\n")
    assert texts_in(chunks) == numbered(count)
    path.write_text(content.upper())
    with pytest.raises(TokmillError, match=r"a\.txt: changed while"):
        texts_in(chunks)
    path.unlink()
    with pytest.raises(TokmillError, match=r"a\.txt: cannot be read"):
        texts_in(chunks)


def test_a_folder_is_walked_in_order_and_other_kinds_are_listed(tmp_path):
    names = ["B.TXT", "a/z.jsonl.GZ", "a.csv", "b.txt"]
    for name in [*names, ".hidden.txt", ".git/a.txt", "out/a.txt", "info.json", "logo.png"]:
        saved(tmp_path, name, "text")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "c.txt").symlink_to("b.txt")
    (tmp_path / "d.txt").symlink_to("d.txt")
    (tmp_path / "e.txt").symlink_to("out/a.txt")
    os.mkfifo(tmp_path / "pipe.txt")

    for given in (tmp_path, tmp_path / "*", tmp_path / "**"):
        files, skipped = found([given, tmp_path / "b.txt"], [tmp_path / "out"])
        assert [file.source for file in files] == names
        listed = [file.path.removeprefix(f"{tmp_path}/") for file in skipped]
        assert listed == ["a/loop", "c.txt", "d.txt", "info.json", "logo.png", "pipe.txt"]


def test_a_source_is_relative_to_its_input(tmp_path):
    for name in ("a/b/one.txt", "a/two.md", "a/[x].txt", "a/logo.png"):
        saved(tmp_path, name, "text")
    (tmp_path / "a/b/loop").symlink_to(tmp_path / "a")
    assert sources(tmp_path / "a/b/one.txt", tmp_path / "a/[x].txt") == ["one.txt", "[x].txt"]
    assert sources(tmp_path / "a/**/*.txt") == ["[x].txt", "b/one.txt"]
    assert sources(tmp_path / "*/*.md", tmp_path / "a/logo.png") == ["a/two.md"]


def test_a_bad_input_gets_one_message(tmp_path):
    saved(tmp_path, "out/a.txt", "text")
    with pytest.raises(TokmillError, match=r"gone\.txt: no such file"):
        sources(tmp_path / "gone.txt")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(TokmillError, match="Save it first"):
        sources(tmp_path / "pipe")
    with pytest.raises(TokmillError, match="no file matches"):
        sources(tmp_path / "*.txt")
    with pytest.raises(TokmillError, match="in the output folder"):
        sources(tmp_path / "out/a.txt", exclude=[tmp_path / "out"])


@pytest.mark.parametrize("document", ["line", "paragraph"])
def test_ranges_that_are_found_by_seeking_read_as_the_whole_file(tmp_path, monkeypatch, document):
    monkeypatch.setattr("tokenizer_core.reading.ranges._WINDOW", 3)
    monkeypatch.setattr(parts, "PART_BYTES", 7)
    draw = random.Random(0)
    for _ in range(150):
        pieces = draw.choices(["a", "纽约", "long" * 5, "\n", "\r", "\r\n", "\r\n\r\n"], k=30)
        saved(tmp_path / "in", "a.txt", "".join(pieces).encode())
        chunks = plan(tmp_path, draw.randrange(1, 30), document=document)
        assert {part.form for chunk in chunks for part in chunk.parts} == {"range"}
        assert summary(read_chunks(chunks)) == summary(
            read_chunks(plan(tmp_path, document=document))
        )


def test_row_groups_are_read_where_they_lie_and_keyed_by_their_bytes(tmp_path):
    def write(texts):
        (tmp_path / "in").mkdir(exist_ok=True)
        options = {"row_group_size": 50, "use_dictionary": False, "compression": "none"}
        pq.write_table(pa.table({"text": texts}), tmp_path / "in/a.parquet", **options)

    write(texts := ["", *numbered(999)])
    before = plan(tmp_path)
    assert len(before) > 5 and not (tmp_path / "scratch").exists()
    rows = [("a.parquet", n + 2, n, text) for n, text in enumerate(texts[1:])]
    assert summary(read_chunks(before))[0] == rows
    write([*texts[:-1], texts[-1].upper(), *numbered(200)])
    assert keys(tmp_path)[: len(before) - 1] == [chunk.key for chunk in before[:-1]]
    with pytest.raises(TokmillError, match="changed while"):
        texts_in(before)


@pytest.mark.parametrize(("distinct", "form"), [(1000, "groups"), (2, "parsed")])
def test_a_row_group_is_sized_by_what_its_dictionary_unfolds_to(tmp_path, distinct, form):
    texts = [f"{number % distinct:5000}" for number in range(1000)]
    saved(tmp_path / "in", "a.parquet", as_parquet(texts))
    chunks = plan(tmp_path, 6_000_000 if form == "groups" else 1_000_000)
    assert {part.form for chunk in chunks for part in chunk.parts} == {form}
    assert texts_in(chunks) == texts
