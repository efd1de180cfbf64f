"""Zip and tar archives as folders. A member's stored name is only a label: nothing is extracted."""

import errno
import io
import shutil
import stat
import tarfile
import weakref
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any

from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.unpacking import DAMAGE, STEP, Unpacked, compression_of

MOST_MEMBERS = 10**6
MOST_GROWTH = 200  # Text packs 3 to 10 times.
ALWAYS_UNPACKED_BYTES = 2**28
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1  # Among a zip member's flags.


def _close(opened: Any) -> None:
    with suppress(OSError):  # A damaged header may have led to a place that no file has.
        opened.close()


class Archive:
    """By name, `sizes` has each file in it, and `others` why any other member is not read."""

    def __init__(self, opened: Any, path: str) -> None:
        weakref.finalize(self, _close, opened)
        self.path, self._file, self._lock = path, opened, Lock()
        self.sizes: dict[str, int] = {}
        self.others: dict[str, str] = {}
        self._entries: dict[str, Any] = {}
        self._packed_size = opened.seek(0, io.SEEK_END)
        opened.seek(0)
        head = opened.read(tarfile.BLOCKSIZE)
        opened.seek(0)
        with _naming_damage(path):
            is_zip = head.startswith((b"PK\3\4", b"PK\5\6")) or path.lower().endswith(".zip")
            self._zip = zipfile.ZipFile(opened) if is_zip else None
            if self._zip:
                self._list_zip(self._zip)
            else:
                self._list_tar(compression_of(head))

    def open(self, name: str, needs_seeks: bool) -> Any:
        """With `needs_seeks`, a zip member is copied out, since going back in it is slow."""
        path = f"{self.path}/{name}"
        if (entry := self._entries.get(name)) is None:
            raise TokmillError(f"{path}: changed while it was being read. Run again.")
        if self._zip is None:
            return io.BufferedReader(_TarMember(self, entry.offset_data, entry.size))
        if entry.flag_bits & _ENCRYPTED:
            raise TokmillError(f"{path}: has a password. Unpack the archive first.")
        with _naming_damage(path):
            member = io.BufferedReader(_ZipMember(self, partial(self._zip.open, entry), path))
        if not needs_seeks:
            return member
        copy = TemporaryFile()  # noqa: SIM115
        with member:
            shutil.copyfileobj(member, copy, STEP)
        copy.seek(0)
        return copy

    def read_into(self, target: memoryview, offset: int) -> int:
        with self._lock:
            self._file.seek(offset)
            return int(self._file.readinto(target))

    def _list_zip(self, archive: zipfile.ZipFile) -> None:
        entries = archive.infolist()
        refuse_bomb(self.path, self._packed_size, sum(entry.file_size for entry in entries))
        for entry in entries:
            name = entry.filename
            if not entry.flag_bits & _UTF8_NAME:  # Then it has the bytes of the maker's own disk.
                name = name.encode("cp437", "replace").decode(errors="surrogateescape")
            if not entry.is_dir():
                is_file = not stat.S_ISLNK(entry.external_attr >> 16)
                self._add(name.replace("\\", "/"), entry, entry.file_size, is_file)

    def _list_tar(self, compression: str | None) -> None:
        if compression:
            self._file = self._unpacked(compression)
        with tarfile.TarFile(fileobj=self._file, encoding="utf-8") as archive:
            for entry in archive:
                if not entry.isdir():
                    self._add(entry.name, entry, entry.size, entry.isreg() and not entry.issparse())
            # Python takes a damaged or missing header for the end. A whole tar ends in zeros.
            self._file.seek(archive.offset)
        end = self._file.read(tarfile.BLOCKSIZE)
        rest = iter(lambda: self._file.read(STEP), b"")
        if end != bytes(tarfile.BLOCKSIZE) or any(part.strip(b"\0") for part in rest):
            raise tarfile.ReadError("a member's header is missing or wrong")

    def _unpacked(self, compression: str) -> IO[bytes]:
        """A compressed tar cannot be sought, so it goes into a file that has no name."""
        copy, parts = TemporaryFile(), Unpacked(self._file, compression)  # noqa: SIM115
        weakref.finalize(self, _close, copy)
        for part in parts:
            copy.write(part)
            refuse_bomb(self.path, self._packed_size, copy.tell())
        if parts.damage:
            raise TokmillError(f"{self.path}: {parts.damage}. Fetch it again.")
        copy.seek(0)
        return copy

    def _add(self, stored_name: str, entry: Any, size: int, is_file: bool) -> None:
        name = "/".join(part for part in stored_name.split("/") if part not in ("", ".", ".."))
        if not is_file:
            self.others[name] = "not a regular file"
        else:
            if name in self._entries:
                self.others[name] = "an earlier member of the same name as one that is read"
            self._entries[name], self.sizes[name] = entry, size
        if len(self.sizes) + len(self.others) > MOST_MEMBERS:
            raise TokmillError(
                f"{self.path}: holds over the limit of {MOST_MEMBERS:,} files. Unpack it first."
            )


def refuse_bomb(path: str, packed_size: int, size: int) -> None:
    if size > max(ALWAYS_UNPACKED_BYTES, MOST_GROWTH * packed_size):
        raise TokmillError(
            f"{path}: unpacks to over the limit of {MOST_GROWTH} times its size, which text never "
            "does. If you trust it, unpack it first."
        )


@contextmanager
def _naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise TokmillError(f"{path}: {error}. Unpack the archive first.") from None
    except (*DAMAGE, zipfile.BadZipFile, tarfile.TarError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):  # The disk's fault.
            raise
        message = f"{path}: the archive is cut off or damaged ({error}). Fetch it again."
        raise TokmillError(message) from None


class _Member(io.RawIOBase):
    """It holds its archive, whose files would otherwise close."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class _ZipMember(_Member):
    def __init__(self, archive: Archive, unpack: Callable[[], IO[bytes]], path: str) -> None:
        super().__init__(archive)
        self._unpack, self._unpacking, self._path = unpack, unpack(), path

    def readinto(self, target: Any) -> int:
        with _naming_damage(self._path):
            data = self._unpacking.read(min(len(target), STEP))
        target[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _naming_damage(self._path):
            if whence == io.SEEK_CUR:
                offset, whence = self._unpacking.tell() + offset, io.SEEK_SET
            if whence == io.SEEK_SET and offset < self._unpacking.tell():
                # Opened again, since zipfile stops checking a stored member's CRC after a seek.
                self._unpacking = self._unpack()
                self._unpacking.read(offset)
            return self._unpacking.seek(offset, whence)


class _TarMember(_Member):
    def __init__(self, archive: Archive, start: int, size: int) -> None:
        super().__init__(archive)
        self._start, self._size, self._place = start, size, 0

    def readinto(self, target: Any) -> int:
        with memoryview(target) as view:
            wanted = view[: max(self._size - self._place, 0)]
            count = self.archive.read_into(wanted, self._start + self._place)
        self._place += count
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place
