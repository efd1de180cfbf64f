"""Fills the templates. All that they are given is escaped, unless they mark it safe."""

import pickle
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

lazy from jinja2 import Environment, FileSystemLoader, MemcachedBytecodeCache, StrictUndefined

from tokenizer_core.files.atomic import write_atomically
from tokenizer_core.files.code import code_hash
from tokenizer_core.kernels import cache

_MARKS = {" ": "␣", "\n": "↵", "\t": "⇥", "\r": "␍"}
_STRAY_BYTES = range(0xDC80, 0xDD00)  # As the surrogateescape handler gives them.


def _mark(char: str) -> str | None:
    if ord(char) in _STRAY_BYTES:
        return f"{ord(char) & 0xFF:02X}"
    return _MARKS.get(char) or (None if char.isprintable() else f"U+{ord(char):04X}")


def visible(text: str) -> Iterator[tuple[str, str]]:
    """Stretches of text to show, each with its kind: text, space or code."""
    for mark, chars in groupby(text, _mark):
        if mark is None:
            yield "".join(chars), "text"
        else:
            yield from ((mark, "space" if char in _MARKS else "code") for char in chars)


def spelt_out(text: str, keep: str = "") -> str:
    """Plain text, with a mark for each character that would not show, except those to `keep`."""
    marks = (char if char in keep else _mark(char) or char for char in text)
    return "".join(mark if len(mark) == 1 else f"‹{mark}›" for mark in marks)


def _size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.{0 if unit == 'bytes' else 1}f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


class _CompiledTemplates:
    """Jinja keeps them here, since compiling a page takes longer than a small run's stages."""

    def get(self, key: str) -> bytes:
        return cache.load(key)

    def set(self, key: str, value: bytes, timeout: int | None = None) -> None:
        cache.store(key, pickle.dumps(value))


def write_page(path: Path, template: str, **values: Any) -> None:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        bytecode_cache=MemcachedBytecodeCache(_CompiledTemplates(), f"page-{code_hash(__name__)}-"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "visible": visible,
        "number": "{:,}".format,
        "share": "{:.2%}".format,
        "size": _size,
    }
    # A file's name need not be UTF-8.
    page = pages.get_template(template).render(values).encode(errors="backslashreplace")
    write_atomically(path, page)
