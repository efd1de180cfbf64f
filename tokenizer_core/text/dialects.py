"""The patterns that byte-level models split text by, and how to tell one in another spelling."""

import re
from typing import Literal

from tokenizer_core.settings.algorithms import PatternName

Dialect = Literal[PatternName, "smollm", "superword", "superword3"]

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _SYMBOLS = r"[^\r\n\p{L}\p{N}]?", r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_THREES = r"\p{N}{1,3}"
_REST_OF_LINE = r"[^\r\n\p{N}]+[\r\n]*|[\r\n]+"


def _cased_words(ending: str, without: str = "") -> str:
    """Capitals and then small letters. A letter of neither case counts as both."""
    upper = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}" + without + "]"
    lower = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}" + without + "]"
    return f"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}"


_ALTERNATIVES: dict[Dialect, tuple[str, ...]] = {
    "qwen2": (_CONTRACTION, _LEAD + r"\p{L}+", r"\p{N}", _SYMBOLS + r"[\r\n]*", _SPACES),
    "llama3": (_CONTRACTION, _LEAD + r"\p{L}+", _THREES, _SYMBOLS + r"[\r\n]*", _SPACES),
    "gpt2": (_GPT2,),
    "qwen3.5": (
        _CONTRACTION,
        _LEAD + r"[\p{L}\p{M}]+",
        r"\p{N}",
        r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*",
        _SPACES,
    ),
    "o200k": (_cased_words(_CONTRACTION + "?"), _THREES, _SYMBOLS + r"[\r\n/]*", _SPACES),
    "tekken": (_cased_words(""), r"\p{N}", _SYMBOLS + r"[\r\n/]*", _SPACES),
    "kimi": (
        r"[\p{Han}]+",
        _cased_words(_CONTRACTION + "?", r"&&[^\p{Han}]"),
        _THREES,
        _SYMBOLS + r"[\r\n]*",
        _SPACES,
    ),
    "deepseek": (
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+""",
        r"[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+",
        r" ?[\p{P}\p{S}]+[\r\n]*",
        _SPACES,
    ),
    "smollm": (_GPT2,),
    "superword": (r"\p{N}", _REST_OF_LINE),
    "superword3": (_THREES, _REST_OF_LINE),
}
PATTERNS = {dialect: "|".join(parts) for dialect, parts in _ALTERNATIVES.items()}

# What a model with superwords splits by. It takes digits as the dialect of its words did.
WITH_SUPERWORDS: dict[Dialect, Dialect] = {
    **dict.fromkeys(("qwen2", "qwen3.5", "tekken"), "superword"),
    **dict.fromkeys(("llama3", "o200k", "kimi", "deepseek"), "superword3"),
}
SUPERWORD_DIALECTS = set(WITH_SUPERWORDS.values())

DIGITS = "Digits"  # The library's splitter of that name, whose Unicode is newer than its regexes'.
# What these match is set apart first. The dialect's pattern then cuts each part alone.
CUT_FIRST: dict[Dialect, tuple[str, ...]] = {
    "deepseek": (_THREES, "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"),
    "smollm": (DIGITS,),
}

# Each of these matches what its replacement does, wherever a known pattern has it.
_SAME_MEANING = [
    ("\r", r"\r"),
    ("\n", r"\n"),
    (r"\n\r", r"\r\n"),
    (r"\pL", r"\p{L}"),
    (r"\pN", r"\p{N}"),
    (r"\p{N}{1}", r"\p{N}"),
    (r"[\p{Han}]+", r"\p{Han}+"),
    (r"'(?i:[sdmt]|ll|ve|re)", _CONTRACTION),
    (r"'(?:[sdmt]|ll|ve|re)", "'s|'t|'re|'ve|'m|'ll|'d"),
    (r"]?+", r"]?"),  # Possessive, where nothing could be given back.
    (r"]*+", r"]*"),
    (r"]++", r"]+"),
    (r"}++", r"}+"),
    (r"\s*[\r\n]|", r"\s*[\r\n]+|"),
]


def _plainly(pattern: str) -> str:
    pattern = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), pattern)
    for spelling, usual in _SAME_MEANING:
        pattern = pattern.replace(spelling, usual)
    return pattern + "+" if pattern.endswith(r"(?!\S)|\s") else pattern


def dialect_of(patterns: list[str]) -> Dialect | None:
    """The dialect that cuts as these patterns do, one after another."""
    wanted = list(map(_plainly, patterns))
    for dialect, last in PATTERNS.items():
        if wanted == [_plainly(pattern) for pattern in (*CUT_FIRST.get(dialect, ()), last)]:
            return dialect
    return None
