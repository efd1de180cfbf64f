"""SentencePiece's compiled normalising rules, applied as the tokenizers library applies them.

The rules are a double-array trie of bytes, followed by their results, each ended by a zero byte.
A grapheme of under six bytes is replaced whole by the shortest rule that starts it. Anything else
is replaced a character at a time.
"""

import re
from base64 import b64decode
from functools import cache

from tokenizer_core.errors import TokmillError
from tokenizer_core.text.steps import bracketed

_SHORT_GRAPHEME = 5
_IS_VALUE, _HAS_VALUE, _FAR = 1 << 31, 1 << 8, 1 << 9


@cache
def _graphemes() -> re.Pattern[str]:
    """Unicode's other rules join only what is too long to be replaced whole."""
    start, end, alone = (bracketed(f"grapheme_{name}") for name in ("start", "end", "alone"))
    return re.compile(f"\r\n|[{alone}]|[{start}]*[^{alone}][{end}]*")


def _offset(unit: int) -> int:
    return unit >> 10 << (8 if unit & _FAR else 0)


class CharsMap:
    def __init__(self, in_base64: str) -> None:
        """Raises ValueError if that is no such map."""
        blob = b64decode(in_base64, validate=True)
        size = int.from_bytes(blob[:4], "little")
        if not 0 < size <= len(blob) - 4 or size % 4:
            raise ValueError("its character map is cut short")
        self._units, self._results = memoryview(blob)[4 : 4 + size].cast("I"), blob[4 + size :]

    def _result(self, key: bytes) -> str | None:
        units = self._units
        at = _offset(units[0])
        for byte in key.partition(b"\0")[0]:
            at ^= byte
            if units[at] & (_IS_VALUE | 0xFF) != byte:
                break
            has_value, at = units[at] & _HAS_VALUE, at ^ _offset(units[at])
            if has_value:
                start = units[at] & ~_IS_VALUE
                return self._results[start : self._results.index(0, start)].decode()
        return None

    def _replaced(self, grapheme: str) -> str:
        key = grapheme.encode()
        if len(key) <= _SHORT_GRAPHEME and (result := self._result(key)) is not None:
            return result
        return grapheme if len(grapheme) == 1 else "".join(map(self._replaced, grapheme))

    def __call__(self, text: str) -> str:
        try:
            if len(text) == 1:
                return self._replaced(text)
            return "".join(map(self._replaced, _graphemes().findall(text)))
        except UnicodeEncodeError:
            raise
        except IndexError, ValueError:
            raise TokmillError("the model's character map is damaged.") from None
