"""A short passage for each script that a corpus is written in."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.strings import Strings

_WIDTH = 100  # Characters.
_MOST_SCRIPTS = 20
_FEW_LETTERS, _SMALL_SHARE = 10, 0.01  # A script with less than both is only a stray symbol.
_MOST_SEARCHED = 20_000
_NAMES = {"CJK": "Han", "HIRAGANA": "Kana", "KATAKANA": "Kana"}


def script_of(char: str) -> str | None:
    """Unicode names a letter for its script: GREEK SMALL LETTER PI."""
    plain = unicodedata.normalize("NFKC", char)[0]
    if unicodedata.category(plain) not in ("Lu", "Ll", "Lo"):
        return None
    first = unicodedata.name(plain, "CJK").split()[0]  # Python names all but the ideographs.
    return _NAMES.get(first, first.title())


def passages_by_script(columns: Sequence[Strings]) -> dict[str, str]:
    """The commonest script first. A passage is from the first column, if that has enough of it."""
    joined = np.concatenate([np.insert(c.data, c.offsets[1:], ord("\n")) for c in columns])
    text = joined.tobytes().decode()
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    numbers: dict[str | None, int] = {None: 0}
    by_code = np.zeros(codes.max(initial=0) + 1, np.uint8)
    by_code[codes] = 1
    for code in np.flatnonzero(by_code).tolist():
        by_code[code] = numbers.setdefault(script_of(chr(code)), len(numbers))
    scripts = by_code[codes]
    counts = {name: np.count_nonzero(scripts == n) for name, n in numbers.items() if name}
    least = min(_FEW_LETTERS, _SMALL_SHARE * sum(counts.values()))
    common = sorted((name for name in counts if counts[name] >= least), key=lambda n: -counts[n])
    found, first_end = {}, np.count_nonzero(columns[0].data & 0xC0 != 0x80) + columns[0].size
    for name in common[:_MOST_SCRIPTS]:
        letters = np.flatnonzero(scripts == numbers[name])[:_MOST_SEARCHED]
        in_first = letters[letters < first_end]
        found[name] = _passage(text, in_first if len(in_first) >= _WIDTH // 4 else letters)
    return found or {"No letters": text[:_WIDTH].rstrip("\n")}


def _passage(text: str, letters: Array) -> str:
    """The first stretch that has much of the script. The very densest is seldom prose."""
    within = np.searchsorted(letters, letters + _WIDTH) - np.arange(len(letters))
    first = int(letters[np.argmax(within >= 0.75 * within.max())])
    near = max(first - _WIDTH // 4, 0), first
    start = text.rfind("\n", *near) + 1 or text.rfind(" ", *near) + 1 or first * bool(near[0])
    return text[start : start + _WIDTH].rstrip("\n")
