"""From a file's bytes to blocks of UTF-8 that end where a document ends."""

import io
from collections.abc import Callable, Iterator
from itertools import chain

from tokenizer_core.files.decoding import HEAD_BYTES, encoding_of, refuse_misread, to_utf8
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.batch import TOO_LARGE, Block, Fault
from tokenizer_core.reading.unpacking import STEP, Unpacked
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES

MOST_BYTES = MAX_DOCUMENT_BYTES + len(b"\r\n\r\n")
_LINE_ENDS = (b"\n", b"\r")
ENDINGS = {
    "line": _LINE_ENDS,
    "record": _LINE_ENDS,
    "paragraph": (b"\n\n", b"\n\r", b"\r\r"),
    "file": (),
}


class _Parts:
    """Parts of a stream, with its first few bytes on show."""

    def __init__(self, parts: Iterator[bytes]) -> None:
        self.head = b""
        while len(self.head) < 3 and b"\n" not in self.head and (part := next(parts, b"")):
            self.head += part
        self._parts, self._rest = parts, memoryview(self.head)

    def __iter__(self) -> Iterator[bytes]:
        return chain([self.head], self._parts)

    def readinto(self, target: memoryview) -> int:
        self._rest = self._rest or memoryview(next(self._parts, b""))
        count = min(len(target), len(self._rest))
        target[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


class TextStream:
    """A file as UTF-8, whatever its compression and encoding. `blocks` reads it once."""

    def __init__(self, opened: io.BufferedIOBase, file: SourceFile) -> None:
        self._unpacked = Unpacked(opened, file.compression) if file.compression else None
        parts = _Parts(iter(self._unpacked or iter(lambda: opened.read1(STEP), b"")))
        raw, self.encoding = parts.head, encoding_of(parts.head, file.reading.encoding)
        if self.encoding != "utf-8":
            parts = _Parts(to_utf8(parts, file.reading.encoding))
        refuse_misread(raw, parts.head, self.encoding, file.path)
        self.is_verbatim = (
            self.encoding == "utf-8"
            and not (file.compression or file.archive)
            and opened.seekable()
        )
        if self.is_verbatim:
            opened.seek(-len(parts.head), io.SEEK_CUR)
        self._stream = opened if self.is_verbatim else parts
        self.fault: Fault | None = None  # Why the blocks stopped short, if they did.

    @property
    def damage(self) -> str | None:
        return self._unpacked.damage if self._unpacked else None

    def blocks(
        self, unit: str, size: int, is_idle: Callable[[], bool] = lambda: False
    ) -> Iterator[Block]:
        """As many whole documents as fit in `size` bytes, and at least one.

        The cuts depend only on the bytes before them, so appending moves none. With `is_idle`,
        what a pipe has sent so far is given out without waiting for more.
        """
        endings, offset, data = ENDINGS[unit], 0, bytearray()
        while end := self._next_end(data, endings, size, is_idle):
            if end > MOST_BYTES:
                self.fault = TOO_LARGE
                return
            rest = data[end:]
            del data[end:]
            yield Block(data, offset if self.is_verbatim else None)
            offset, data = offset + end, rest
        if self.damage:
            self.fault = Fault(1, self.damage)
            del data[last_end(data + b"\0", endings, len(data)) :]
        if data or not (offset or self.fault):
            yield Block(data, offset if self.is_verbatim else None)

    def _next_end(
        self, data: bytearray, endings: tuple[bytes, ...], size: int, is_idle: Callable[[], bool]
    ) -> int:
        """Read on into `data` to the end of a block. 0 if that is the end of the file."""
        # One byte more shows whether a last \r is half of \r\n.
        more = self.fill(data, size + 1, is_idle)
        if not more:
            return 0
        end = last_end(data, endings, size) or first_end(data, endings, size)
        while more and not end:
            searched = len(data)
            if searched > MOST_BYTES:
                return searched
            more = self.fill(data, searched + max(size, HEAD_BYTES), is_idle)
            end = first_end(data, endings, searched)
        return end or (len(data) if len(data) > MOST_BYTES else 0)

    def fill(self, data: bytearray, size: int, is_idle: Callable[[], bool] = lambda: False) -> bool:
        """Lengthen `data` to `size`, reading straight into it. False at the end of the file."""
        filled, count = len(data), 1
        while filled < size and count:
            if filled == len(data):  # In steps, since most files are far smaller than a block.
                data += bytes(min(size - filled, max(16 * filled, STEP)))
            with memoryview(data) as view:
                count = self._stream.readinto(view[filled:])
            filled += count
            if is_idle():
                break
        del data[filled:]
        return count > 0


def first_text(opened: io.BufferedIOBase, file: SourceFile, size: int) -> bytearray:
    """The first `size` bytes of a file as UTF-8. The file is left at its start."""
    head = bytearray()
    TextStream(opened, file).fill(head, size)
    opened.seek(0)
    return head


def _whole_ending(data: bytearray, end: int) -> int:
    """Never cut between \\r and \\n, nor after an \\r that may yet be followed by one."""
    if data[end - 1] != ord("\r"):
        return end
    return 0 if end == len(data) else end + (data[end] == ord("\n"))


def last_end(data: bytearray, endings: tuple[bytes, ...], size: int) -> int:
    end = 0
    for ending in endings:
        if (found := data.rfind(ending, end, size)) >= 0:
            end = found + len(ending)
    return end and _whole_ending(data, end)


def first_end(data: bytearray, endings: tuple[bytes, ...], start: int) -> int:
    end = 0
    for ending in endings:
        if (found := data.find(ending, max(start - 2, 0), end or None)) >= 0:
            end = found + len(ending)
    return end and _whole_ending(data, end)
