"""The normalising steps on one string, with the same result under every Python.

Python's Unicode tables change with its version, and ids must not. So the steps know the characters
of Unicode 14, and leave later ones alone. Unicode promises that a character's normal forms never
change once it exists.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

# Applied in the order given. "hf_nfc" and "strip_accents" know only the characters that Hugging
# Face's tokenizers knows (Unicode 9), so that a file behaves here exactly as it does there.
# "blank_spaces" makes a blank of every kind of space, and "space_mark" one of ▁.
Step = Literal[
    "bert_clean",
    "nfc",
    "nfkc",
    "strip_accents",
    "lower",
    "hf_nfc",
    "charsmap",
    "blank_spaces",
    "space_mark",
]
Rewrite = Callable[[str], str]
Form = Literal["NFC", "NFD", "NFKC", "NFKD"]

_LAST_WITH_FORMS = 0x1FFFF  # The planes above it get only ideographs, which no step changes.
_BMP_END, _ASTRAL = "\uffff", f"\U00010000-{chr(_LAST_WITH_FORMS)}"


@cache
def published() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("characters.json").read_bytes())


def ranges(spelt: str) -> list[range]:
    """'30-39 5f-5f' -> [range(0x30, 0x3A), range(0x5F, 0x60)]"""
    ends = (part.split("-") for part in spelt.split())
    return [range(int(first, 16), int(last, 16) + 1) for first, last in ends]


def bracketed(name: str) -> str:
    """For the inside of a regex's square brackets."""
    return "".join(rf"\U{r[0]:08x}-\U{r[-1]:08x}" for r in ranges(published()[name]))


def _too_new(matters: Callable[[str], Iterable[str]]) -> frozenset[str]:
    """The characters after Unicode 14 among those that `matters` gives for any such character."""
    later = {
        chr(code)
        for codes in ranges(published()["after_unicode_14"])
        for code in range(codes.start, min(codes.stop, _LAST_WITH_FORMS + 1))
    }
    return frozenset(later & {found for char in later for found in matters(char)})


@cache
def new_to_forms() -> frozenset[str]:
    """The characters after Unicode 14 that Python would move, take apart or put together."""

    def with_parts(char: str) -> str:
        parts = unicodedata.normalize("NFKD", char)
        return char + parts if parts != char or unicodedata.combining(char) else ""

    return _too_new(with_parts)


def _leaving_alone(chars: frozenset[str], rewrite: Rewrite) -> Rewrite:
    if not chars:
        return rewrite
    # One range is far quicker to search for than a list of characters past U+FFFF.
    maybe = re.compile(f"[{''.join(c for c in chars if c <= _BMP_END)}{_ASTRAL}]").search
    between = re.compile(f"[^{''.join(chars)}]+")
    return lambda text: (
        between.sub(lambda match: rewrite(match[0]), text)
        if not text.isascii() and maybe(text)
        else rewrite(text)
    )


@cache
def normal_form(form: Form) -> Rewrite:
    return _leaving_alone(new_to_forms(), partial(unicodedata.normalize, form))


def _as_in_unicode_9(form: Form) -> Rewrite:
    known, rewrite = re.compile(f"[^{bracketed('after_unicode_9')}]+"), normal_form(form)
    return partial(known.sub, lambda match: rewrite(match[0]))


@cache
def step(name: Step) -> Rewrite:
    if name == "bert_clean":
        control, space = (re.compile(f"[{bracketed(kind)}]") for kind in ("bert_control", "space"))
        return lambda text: text if _is_clean(text) else space.sub(" ", control.sub("", text))
    if name == "strip_accents":
        decompose, accent = _as_in_unicode_9("NFD"), re.compile(f"[{bracketed('bert_accent')}]")
        return lambda text: text if text.isascii() else accent.sub("", decompose(text))
    if name == "lower":
        # Letter by letter, as Hugging Face does: Python would turn a final Σ into ς.
        own = {"Σ": "σ", **published()["recent_lower_case"]}
        special = re.compile(f"[{''.join(own)}]")
        return _leaving_alone(
            _too_new(lambda char: char * (char not in own and char.lower() != char)),
            lambda text: special.sub(lambda match: own[match[0]], text).lower(),
        )
    if name == "blank_spaces":
        return partial(re.compile(f"[{bracketed('space')}]").sub, " ")
    if name == "space_mark":
        return lambda text: text.replace("▁", " ")
    if name == "hf_nfc":
        return _as_in_unicode_9("NFC")
    return normal_form("NFC" if name == "nfc" else "NFKC")


def _is_clean(text: str) -> bool:
    """A newer Python prints more characters, but none that is a control character or a space."""
    return text.isprintable() and "\ufffd" not in text


def second_halves() -> set[str]:
    """Characters that may compose with the one before: the end of a canonical pair, or a jamo."""
    chars = (char for char in map(chr, range(_LAST_WITH_FORMS + 1)) if char not in new_to_forms())
    pairs = (unicodedata.decomposition(char).split() for char in chars)
    seconds = {chr(int(pair[1], 16)) for pair in pairs if len(pair) == 2 and pair[0][0] != "<"}
    return seconds | set(map(chr, range(0x1160, 0x1200)))


def is_mark(char: str) -> bool:
    return bool(unicodedata.combining(char)) and char not in new_to_forms()
