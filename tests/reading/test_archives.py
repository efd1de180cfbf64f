"""Compressed files that are cut off, or that unpack without end."""

import bz2
import gzip
import lzma

import pytest

from tests.reading.helpers import (
    read,
    saved,
    zstd,
)
from tokenizer_core.corpus.reading import read_documents
from tokenizer_core.errors import TokmillError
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
