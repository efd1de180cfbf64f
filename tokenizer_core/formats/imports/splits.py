"""A tokenizer.json's normalisers, splitters and decoders as `Rules`, by what they do together."""

import re
from dataclasses import dataclass, field
from typing import Any

from tokenizer_core.algorithms.model import SPACE_MARK
from tokenizer_core.errors import InexpressibleError
from tokenizer_core.formats.exports.common import refuse
from tokenizer_core.formats.exports.spaces import REPEATED_SPACES, UNSPACING
from tokenizer_core.formats.imports import schema
from tokenizer_core.formats.imports.schema import ByteLevel, File, Metaspace, Plain, Replace, Split
from tokenizer_core.text.dialects import DIGITS, PATTERNS, dialect_of
from tokenizer_core.text.normalising import Normaliser
from tokenizer_core.text.rules import Rules, SpaceBefore, Step

_OTHER_SPLIT = "its pre_tokenizer splits text in another way"
_OTHER_DECODER = "its decoder does not undo its pre_tokenizer"
_OTHER_ASCII = r"[\0-\x1f!-@\[-`{-\x7f]"  # Neither a letter nor a blank.
_SCHEMES: dict[str, SpaceBefore] = {
    "always": "unspaced_parts",
    "first": "unspaced_text",
    "never": "nothing",
}


@dataclass
class Normalising:
    """What the normalisers do."""

    steps: list[Step] = field(default_factory=list)
    charsmap: str | None = None
    parts_han: bool = False
    prepends: bool = False
    squeezes: bool = False  # A run of spaces becomes one.
    marks_spaces: bool = False
    unspacing: str | None = None  # The pattern that takes the space off added tokens again.

    @staticmethod
    def of(file: File) -> Normalising:
        found = Normalising()
        for place, part in enumerate(file.normalizer):
            if not found._add(part, is_first=place == 0):
                raise InexpressibleError(f"its normalizer has a {part.type} of another kind")
        return found

    def _add(self, part: Any, is_first: bool) -> bool:
        match part:
            case Replace(pattern={"Regex": str(regex)}, content="") if regex.startswith(UNSPACING):
                self.unspacing = regex
                return self.prepends
            case _ if self.marks_spaces or self.squeezes or self.unspacing:
                return False
            case schema.BertNormaliser():
                strips = part.lowercase if part.strip_accents is None else part.strip_accents
                wanted: dict[Step, bool] = {
                    "bert_clean": part.clean_text,
                    "strip_accents": strips,
                    "lower": part.lowercase,
                }
                self.steps += [step for step, on in wanted.items() if on]
                self.parts_han |= part.handle_chinese_chars
            case Plain(type="NFC" | "Lowercase"):
                self.steps.append("hf_nfc" if part.type == "NFC" else "lower")
            case schema.Precompiled() if not self.steps:
                self.steps, self.charsmap = ["charsmap"], part.precompiled_charsmap
            case schema.Prepend() if is_first:
                self.prepends = True
            case Replace(pattern={"String": " "}, content="▁"):
                self.marks_spaces = True
            case Replace(pattern={"String": "▁"}, content=" "):
                self.steps.append("space_mark")
            case Replace(content=" " | "▁") if part.pattern == REPEATED_SPACES:
                self.squeezes = True
            case _:
                return False
        return True

    @property
    def touches_spaces(self) -> bool:
        return self.prepends or self.squeezes or self.marks_spaces


def _pattern(splitter: schema.Splitter, is_last: bool) -> str:
    match splitter:
        case schema.Digits():
            return DIGITS
        case Split(pattern={"Regex": str(regex)}, behavior="Isolated"):
            return regex
        case Split(pattern={"Regex": str(regex)}, behavior="Removed", invert=True) if is_last:
            return regex  # Only what does not match is dropped.
    raise InexpressibleError(_OTHER_SPLIT)


def byte_level_rules(file: File, normal: Normalising) -> Rules:
    *splitters, last = file.pre_tokenizer
    assert isinstance(last, ByteLevel)
    patterns = [_pattern(each, each is splitters[-1] and not last.use_regex) for each in splitters]
    dialect = dialect_of(patterns + [PATTERNS["gpt2"]] * last.use_regex)
    drops = any(isinstance(each, Split) and each.behavior == "Removed" for each in splitters)
    if not dialect or (drops and dialect == "deepseek") or (splitters and last.add_prefix_space):
        raise InexpressibleError(_OTHER_SPLIT)
    refuse(
        [
            (normal.parts_han or normal.touches_spaces, "its normalizer moves spaces"),
            ([part.type for part in file.decoder] not in ([], ["ByteLevel"]), _OTHER_DECODER),
        ]
    )
    return Rules(
        name="pattern",
        dialect=dialect,
        steps=tuple(normal.steps),
        charsmap=normal.charsmap,
        space_before="unspaced_parts" if last.add_prefix_space else None,
    )


def bert_rules(file: File, normal: Normalising) -> Rules:
    splits_as_bert = normal.parts_han and file.pre_tokenizer == [Plain(type="BertPreTokenizer")]
    refuse(
        [
            (not splits_as_bert or normal.touches_spaces, _OTHER_SPLIT),
            ([part.type for part in file.decoder] not in ([], ["WordPiece"]), _OTHER_DECODER),
        ]
    )
    return Rules(name="bert", steps=tuple(normal.steps), charsmap=normal.charsmap)


def splits_at_spaces(file: File) -> bool:
    kinds = file.pre_tokenizer
    return len(kinds) > 1 or any(isinstance(kind, Metaspace) and kind.split for kind in kinds)


def raw_rules(file: File, normal: Normalising, pieces: list[str], byte_fallback: bool) -> Rules:
    """SentencePiece's way. `pieces` are the tokens that can be made of a text's characters."""
    steps, lone_spaces = list(normal.steps), "squeezed" if normal.squeezes else "kept"
    space_before: SpaceBefore = "parts" if normal.prepends else "nothing"
    match file.pre_tokenizer:
        case [] | [Split(pattern={"String": " "}, invert=False)] if normal.marks_spaces:
            pass
        case [Metaspace() as last] if not (normal.prepends and last.prepend_scheme != "never"):
            space_before = "parts" if normal.prepends else _SCHEMES[last.prepend_scheme]
        case [
            Plain(type="WhitespaceSplit")
            | Split(pattern={"String": " "}, behavior="Removed", invert=False) as first,
            Metaspace(prepend_scheme="always"),
        ] if not normal.touches_spaces:
            space_before, lone_spaces = "unspaced_parts", "dropped"
            steps += ["blank_spaces"] if isinstance(first, Plain) else []
        case _:
            raise InexpressibleError(_OTHER_SPLIT)
    splits = splits_at_spaces(file)
    has_marks = Normaliser(tuple(steps), normal.charsmap).text(SPACE_MARK) != " "
    deletes = {"charsmap", "bert_clean", "strip_accents"}.intersection(steps)
    joined = "\ud800".join(pieces)  # No text holds that.
    refuse(
        [
            (normal.parts_han, "its normalizer moves spaces"),
            (lone_spaces != "kept" and (has_marks or not splits), _OTHER_SPLIT),
            (deletes and space_before == "unspaced_text", _OTHER_SPLIT),
            (
                SPACE_MARK not in pieces or " " in joined,
                f"its tokens do not spell a space as {SPACE_MARK}",
            ),
            (not _decodes(file, space_before != "nothing", byte_fallback), _OTHER_DECODER),
        ]
    )
    # A file that does not split is cut wherever none of its tokens can span.
    inner = (piece for piece in pieces if not splits and SPACE_MARK in piece[1:])
    before = {char for piece in inner for char in re.findall("(?s)(.)(?=▁)", piece)}
    has_numbers = (
        re.search("[0-9](?:[^\ud800]|(?<=[^\ud800].))", joined) or file.model.type != "BPE"
    )
    # Words that are cut finer are more often in the cache.
    is_mixed = re.search(f"[A-Za-z]{_OTHER_ASCII}|{_OTHER_ASCII}[A-Za-z]", joined)
    return Rules.model_validate(
        {
            "name": "raw",
            "steps": steps + ["space_mark"] * has_marks,
            "charsmap": normal.charsmap,
            "space_before": space_before,
            "joined_to_space": "".join(sorted(before)).replace(SPACE_MARK, " "),
            "single_digits": not has_numbers,
            "letters_apart": file.model.type == "BPE" and not is_mixed,
            "lone_spaces": lone_spaces,
        }
    )


def _decodes(file: File, strips: bool, byte_fallback: bool) -> bool:
    """Whether the decoder gives back spaces and bytes, less the space that was put in."""
    match file.decoder:
        case []:
            return True
        case [Metaspace(prepend_scheme=scheme)]:
            return not byte_fallback and strips == (scheme != "never")
        case [Replace(pattern={"String": "▁"}, content=" "), *rest]:
            wanted = ["Fuse", *["Strip"] * strips]
            kinds = [part.type for part in rest]
            return kinds == ["ByteFallback", *wanted] or (kinds == wanted and not byte_fallback)
    return False
