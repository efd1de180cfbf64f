"""Compressed files and archives: whole, damaged, or unpacking without end."""

import bz2
import gzip
import lzma
import zipfile

import pytest

from tests.reading.helpers import (
    as_tar,
    as_zip,
    files_of,
    found_in,
    read,
    saved,
    texts_of,
    zstd,
)
from tokenizer_core.corpus.reading import read_documents
from tokenizer_core.errors import TokmillError
from tokenizer_core.reading import archives
from tokenizer_core.settings.reading import ReadingSettings

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")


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


def test_an_archive_of_one_endless_line_is_refused(tmp_path):
    path = saved(tmp_path, "a.txt.zst", zstd(b"first\n") + zstd(b"a" * 2**24) * 1000)
    with pytest.raises(TokmillError, match=r"a\.txt\.zst:2: .*limit of 256 MiB"):
        list(read_documents([path], ReadingSettings(on_error="skip")))


PACKERS = {"gz": gzip.compress, "zst": zstd, "xz": lzma.compress, "bz2": bz2.compress}


@pytest.mark.parametrize("padding", [4, 2**18])
def test_joined_xz_streams_may_have_padding(tmp_path, padding):
    streams = lzma.compress(b"one\n") + bytes(padding) + lzma.compress(b"two\n") + bytes(padding)
    assert texts_of(saved(tmp_path, "a.txt.xz", streams)) == ["one", "two"]


@pytest.mark.parametrize("extension", PACKERS)
@pytest.mark.parametrize("damage", ["first byte", "header", "cut", "one byte", "garbage"])
def test_damage_after_a_whole_stream_is_a_bad_record(tmp_path, extension, damage):
    pack = PACKERS[extension]
    second = pack(b"two")
    second = {
        "first byte": b"?" + second[1:],
        "header": second[:2] + b"\xff" * 8 + second[10:],
        "cut": second[:-1],
        "one byte": second[:1],
        "garbage": b"<html>404</html>",
    }[damage]
    path = saved(tmp_path, f"a.txt.{extension}", pack(b"one\n") + second)
    with pytest.raises(TokmillError, match=r":2: .* cut off or damaged"):
        read(path)
    rows, _, (problem,) = read(path, on_error="skip")
    assert ([text for *_, text in rows], problem.action) == (["one"], "skipped")


@pytest.mark.parametrize("window_log", [28, 31])
def test_zstd_with_a_long_window(tmp_path, window_log):
    # RFC 8878: the magic number, no flags, the window, then one last block that is stored raw.
    frame = b"\x28\xb5\x2f\xfd\0" + bytes([(window_log - 10) << 3, 4 << 3 | 1, 0, 0]) + b"one\n"
    assert texts_of(saved(tmp_path, "a.txt.zst", frame)) == ["one"]


ARCHIVERS = {"a.zip": as_zip, "a.tar": as_tar, "a.tgz": lambda members: as_tar(members, "gz")}


@pytest.mark.parametrize("name", ARCHIVERS)
def test_an_archive_is_read_as_a_folder_and_nothing_is_extracted(tmp_path, name):
    members = {
        "b/新闻.txt": ("two " * 100 + "\n") * 700,
        "../../a.csv": "id,text\n1,one\n",
        f"{tmp_path}/c.jsonl": '{"text":"three"}',
        "logo.png": "",
        "inner.zip": as_zip({"a.txt": "deep"}),
    }
    path = saved(tmp_path / "deep/in", name, ARCHIVERS[name](members))
    rows, _, _ = read(path, [10**5, 10**6])
    expected = {"a.csv": "one", "b/新闻.txt": "two " * 100, f"{tmp_path}/c.jsonl"[1:]: "three"}
    assert {source: text for source, *_, text in rows} == {
        f"{name}/{member}": text for member, text in expected.items()
    }
    assert len(rows) == 702
    assert [s.path for s in found_in(path).skipped] == [f"{path}/inner.zip", f"{path}/logo.png"]
    assert [p for p in tmp_path.rglob("*.*") if ".scratch" not in p.parts] == [path]


def test_an_archive_beside_its_unpacked_files_is_not_read_twice(tmp_path):
    saved(tmp_path, "a.zip", as_zip({"one.txt": "one", "two.txt": "two", "three.txt": "three"}))
    saved(tmp_path, "one.txt", "one")
    saved(tmp_path, "a/two.txt", "two")
    assert sorted(texts_of(tmp_path)) == ["one", "three", "two"]


TWO = {"a.txt": "hello\n", "b.txt": "world\n"}
DAMAGED = {
    "flipped.zip": as_zip(TWO, zipfile.ZIP_STORED).replace(b"hello", b"jello"),
    "cut.zip": as_zip(TWO)[:-30],
    "cut-in-a-member.tar": as_tar(TWO)[:1540],
    "cut-between-members.tar": as_tar(TWO)[:1024],
    "header.tar": as_tar(TWO).replace(b"b.txt", b"c.txt"),
    "cut.tar.gz": as_tar(TWO, "gz")[:-4],
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_archive_stops_the_run(tmp_path, name):
    with pytest.raises(TokmillError, match=f"{name}.*cut off or damaged"):
        read(saved(tmp_path, name, DAMAGED[name]), on_error="skip")


def test_a_large_stored_member_has_its_checksum_checked(tmp_path):
    """Its start is read twice: first to tell what one document is."""
    whole = as_zip({"a.txt": "line\n" * 10**5 + "hello\n"}, zipfile.ZIP_STORED)
    assert texts_of(saved(tmp_path, "a.zip", whole), chunk_sizes=[10**6])[-1] == "hello"
    path = saved(tmp_path, "b.zip", whole.replace(b"hello", b"jello"))
    with pytest.raises(TokmillError, match="cut off or damaged"):
        list(read_documents([path]))


def test_a_damaged_zstd_member_is_named(tmp_path):
    whole = as_zip(TWO, zipfile.ZIP_ZSTANDARD)
    assert texts_of(saved(tmp_path, "a.zip", whole)) == ["hello", "world"]
    with pytest.raises(TokmillError, match=r"b\.zip/a\.txt: .*cut off or damaged"):
        read(saved(tmp_path, "b.zip", whole.replace(b"\x28\xb5\x2f\xfd", b"????", 1)))


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archives, "ALWAYS_UNPACKED_BYTES", 2**20)
    path = saved(tmp_path, name, ARCHIVERS[name]({"a.txt": "a\n" * 2**20}))
    with pytest.raises(TokmillError, match="limit of 200 times its size"):
        files_of(path, ReadingSettings())
    monkeypatch.setattr(archives, "MOST_MEMBERS", 1)
    with pytest.raises(TokmillError, match="limit of 1 files"):
        files_of(saved(tmp_path, name, ARCHIVERS[name](TWO)), ReadingSettings())
