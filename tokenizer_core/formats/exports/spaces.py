"""How a tokenizer.json says what `raw` does with spaces."""

import re
from collections.abc import Sequence

from tokenizer_core.algorithms.companions import Json
from tokenizer_core.algorithms.model import SPACE_MARK
from tokenizer_core.text.rules import Rules

REPEATED_SPACES = {"Regex": " {2,}"}
UNSPACING = rf"\A[ {SPACE_MARK}](?=(?:"
_SCHEMES = {"unspaced_parts": "always", "unspaced_text": "first"}


def replace(pattern: Json, content: str) -> Json:
    return {"type": "Replace", "pattern": pattern, "content": content}


def unspacing(tokens: Sequence[str]) -> str:
    """Matches the space before a text that is one of the tokens.

    The library normalises added tokens too, so without this it would find one only after a space.
    """
    spelt = (re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", token) for token in sorted(tokens))
    either = "|".join(re.sub(f"[ {SPACE_MARK}]", f"[ {SPACE_MARK}]", token) for token in spelt)
    return rf"{UNSPACING}{either})\z)"


def _only_normalises(rules: Rules) -> bool:
    """As Llama 2 and Gemma do."""
    return bool(rules.joined_to_space) and rules.space_before in ("parts", "nothing")


def normalisers(rules: Rules, steps: list[Json], unspaced: Sequence[str]) -> list[Json]:
    """The other steps, with those for spaces. `unspaced` are added tokens, normalised."""
    parts = list(steps)
    if _only_normalises(rules):
        parts.append(replace({"String": " "}, SPACE_MARK))
    elif rules.lone_spaces != "kept" and "space_mark" in rules.steps:
        parts.append(replace({"String": SPACE_MARK}, " "))
    if rules.lone_spaces == "squeezed":
        parts.append(replace(REPEATED_SPACES, " "))
    if rules.chosen_space_before in ("text", "parts"):
        # Metaspace would add none to a text that starts with a space.
        parts.insert(
            0, {"type": "Prepend", "prepend": SPACE_MARK if _only_normalises(rules) else " "}
        )
        parts += [replace({"Regex": unspacing(unspaced)}, "")] if unspaced else []
    return parts


def splitters(rules: Rules) -> list[Json]:
    if _only_normalises(rules):
        return []
    metaspace = {
        "type": "Metaspace",
        "replacement": SPACE_MARK,
        "prepend_scheme": _SCHEMES.get(rules.chosen_space_before, "never"),
        "split": not rules.joined_to_space,
    }
    if rules.lone_spaces != "dropped":
        return [metaspace]
    blanks = {"type": "Split", "pattern": {"String": " "}, "behavior": "Removed", "invert": False}
    return [{"type": "WhitespaceSplit"} if "blank_spaces" in rules.steps else blanks, metaspace]


def decoders(rules: Rules, joining: list[Json]) -> list[Json]:
    strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
    last = [] if rules.chosen_space_before == "nothing" else [strip]
    return [replace({"String": SPACE_MARK}, " "), *joining, *last]
