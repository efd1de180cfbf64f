"""Decompressing a file to its last byte, so that a whole one is told from a damaged one."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from functools import partial
from typing import Any

# Fixed, so that how much of a damaged archive is saved does not depend on the chunk size.
STEP = 2**17
COMPRESSIONS = {"gz": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bzip2", "xz": "xz"}
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)  # What bad data raises.
_WINDOW_LOG = 31  # The most that `zstd --long` takes.
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "bzip2": bz2.BZ2Decompressor,
    "xz": partial(lzma.LZMADecompressor, memlimit=2**_WINDOW_LOG),
    "zstd": partial(
        zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: _WINDOW_LOG}
    ),
}
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bzip2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)


def compression_of(head: bytes) -> str | None:
    found = _MAGIC.match(head)
    return found and found.lastgroup


class Unpacked:
    """An archive's contents, part by part. If it is damaged they stop, and `damage` says why."""

    def __init__(self, file: io.BufferedIOBase, compression: str) -> None:
        self.file, self.compression = file, compression
        self.damage: str | None = None

    def __iter__(self) -> Iterator[bytes]:
        try:
            if self.compression == "gzip":
                yield from iter(partial(gzip.GzipFile(fileobj=self.file).read1, STEP), b"")
            else:
                yield from self._streams()
        except DAMAGE as error:
            if getattr(error, "errno", None):  # The disk's fault, not the archive's.
                raise
            self.damage = (
                f"the {self.compression} archive is cut off or damaged from here ({error})"
            )

    def _streams(self) -> Iterator[bytes]:
        """Python's BZ2File and LZMAFile take a later stream that fails for the end of the file."""
        data = self.file.read(STEP)
        while data:
            stream = _DECOMPRESSORS[self.compression]()
            while not stream.eof:
                if stream.needs_input and not (data := data or self.file.read(STEP)):
                    raise EOFError("it ends inside a stream")
                if part := stream.decompress(data, STEP):
                    yield part
                data = b""
            data = self._past_padding(stream.unused_data or self.file.read(STEP))

    def _past_padding(self, data: bytes) -> bytes:
        """Only xz allows zeros after a stream."""
        while self.compression == "xz" and data.startswith(b"\0"):
            data = data.lstrip(b"\0") or self.file.read(STEP)
        return data
