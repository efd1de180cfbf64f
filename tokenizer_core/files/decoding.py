"""Bytes to text. A byte-order mark wins over the named encoding, and nothing is guessed."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path

import webencodings

from tokenizer_core.errors import TokmillError

HEAD_BYTES = 4096
_ENCODINGS = "--encoding gb18030 for GBK, big5 for Big5"
_OWN_DATASET = (
    "a dataset of their own: a [[datasets]] table in the --config file, with their `inputs` and "
    "`encoding`"
)
_FEW_HIGH_BYTES = 24  # With more than these, no other encoding is valid UTF-8 by chance.

# Undecodable input becomes the byte 0xff, which UTF-8 never holds, so that one later
# check finds the bad lines of every encoding.
_MARK = "tokmill.mark"
codecs.register_error(_MARK, lambda error: ("\udcff", error.end))


def encoding_of(head: bytes, encoding: str) -> str:
    """The encoding that a file starting with `head` is read in."""
    return str(webencodings.decode(head[:3], encoding, "ignore")[1].name)


def to_utf8(parts: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    for text in webencodings.iter_decode(parts, encoding, _MARK)[0]:
        yield text.encode("utf-8", "surrogateescape")


def undecodable(error: UnicodeDecodeError, encoding: str) -> str:
    if encoding == "utf-8":
        return f"not UTF-8 (byte {error.object[error.start]:#04x})"
    return f"not {encoding}"


def name_the_encoding(is_alone: bool) -> str:
    """Among other files, --encoding would garble those that are UTF-8."""
    if is_alone:
        return f"Name its encoding: {_ENCODINGS}"
    return (
        f"Give the files in that encoding {_OWN_DATASET}. Only if all the files are alike, use "
        f"{_ENCODINGS}"
    )


def refuse_misread(raw: bytes, utf8: bytes, encoding: str, path: str) -> None:
    """Given the start of a file as it is stored, and as `encoding` reads it."""
    refuse_wide_text(utf8, path)
    if encoding.startswith("utf-") or raw.isascii():
        return
    try:
        text = codecs.utf_8_decode(raw[: 16 * HEAD_BYTES])[0]  # It may end inside a character.
    except UnicodeDecodeError:
        return
    if len(text.encode()) - len(text.encode("ascii", "ignore")) > _FEW_HIGH_BYTES:
        raise TokmillError(
            f"{path}:1: this file is UTF-8, which --encoding {encoding} would garble. Leave the "
            f"setting out. If other files need it, give them {_OWN_DATASET}."
        )


def refuse_wide_text(head: bytes, path: str | Path) -> None:
    """English in UTF-16 is valid UTF-8 too, so without this it would be misread in silence."""
    zeros = head.count(0, 0, HEAD_BYTES)
    if zeros < 2:
        return
    head = head[:HEAD_BYTES]
    wide_line_ends = max(head.count(b"\n\0"), head.count(b"\0\n"))
    if 3 * zeros > len(head) or 2 * wide_line_ends > head.count(b"\n"):
        raise TokmillError(
            f"{path}:1: full of zero bytes, so not text in this encoding. For UTF-16 with no "
            "byte-order mark, use --encoding utf-16le or utf-16be; save UTF-32 as UTF-8."
        )


def with_line_feeds(data: bytes | bytearray) -> bytes | bytearray:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def read_text(path: str | Path, encoding: str = "utf-8") -> str:
    """A whole small file, such as a dictionary or a config, with every line end as \\n."""
    try:
        raw = Path(path).read_bytes()
    except OSError as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None
    data = b"".join(to_utf8([raw], encoding))
    refuse_wide_text(data, path)
    try:
        return with_line_feeds(data).decode().replace("\n\ufeff", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        name = encoding_of(raw, encoding).replace("utf-8", "UTF-8")
        raise TokmillError(
            f"{path}:{line}: not {name}. Save it as UTF-8, or name a word list's encoding with "
            "--word-list-encoding."
        ) from None
