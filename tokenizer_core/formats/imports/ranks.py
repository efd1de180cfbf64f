"""tiktoken's rank files, and Mistral's tekken.json, which holds the same.

A rank file says neither how text is split nor what its special tokens are. Those come from a JSON
file beside it, as our export writes one, or else from knowing the model.
"""

import re
from base64 import b64decode
from pathlib import Path
from typing import NamedTuple, cast

from tokenizer_core.algorithms.companions import Json
from tokenizer_core.algorithms.model import BYTE_LETTERS
from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.companions import read_json
from tokenizer_core.formats.exports.hf import byte_level, byte_level_splitters, chain, regex_split
from tokenizer_core.formats.imports.common import (
    Configs,
    Converted,
    added_token,
    framed,
    lines_of,
    merges_by_spelling,
    reserved_name,
)
from tokenizer_core.settings.algorithms import END_OF_TEXT
from tokenizer_core.text.dialects import PATTERNS, Dialect, dialect_of

_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*[A-Za-z0-9+/]+=* +\d+ *(?:\r?\n|\Z)")
# tiktoken's own spellings keep a text's last spaces together, and count digits possessively.
_LAST_SPACES, _POSSESSIVE_THREES = r"\s++$|", r"\p{N}{1,3}+"


class _Known(NamedTuple):
    dialect: Dialect
    special: dict[int, str]  # By how far each lies after the last rank.
    reserved: int = 0  # How many ids the model keeps for special tokens.


_CHATML = dict(enumerate([END_OF_TEXT, "<|im_start|>", "<|im_end|>"]))
_LLAMA = {0: "<|begin_of_text|>", 1: "<|end_of_text|>"}
_LLAMA_3 = {6: "<|start_header_id|>", 7: "<|end_header_id|>", 8: "<|eom_id|>", 9: "<|eot_id|>"}
_LLAMA_4 = {5: "<|header_start|>", 6: "<|header_end|>", 7: "<|eom|>", 8: "<|eot|>"}
_FILLING = {2: "<|fim_prefix|>", 3: "<|fim_middle|>", 4: "<|fim_suffix|>"}
# By the number of ranks, and the last one's token.
_KNOWN: dict[tuple[int, str], _Known] = {
    (50256, " gazed"): _Known("gpt2", {0: END_OF_TEXT}),
    (100256, " Conveyor"): _Known("llama3", {1: END_OF_TEXT, **_FILLING, 20: "<|endofprompt|>"}),
    (199998, " cocos"): _Known("o200k", {1: END_OF_TEXT, 20: "<|endofprompt|>"}),
    (128000, "锦"): _Known("llama3", _LLAMA | _LLAMA_3, 256),
    (200000, "(ge"): _Known("o200k", _LLAMA | _LLAMA_4, 2048),
    (151643, "\u2f57"): _Known("qwen2", _CHATML),
    (248044, "ありますか"): _Known("qwen3.5", _CHATML),
}
_KIMI_RANKS, _KIMI = 163584, _Known("kimi", {0: "[BOS]", 1: "[EOS]"}, 256)
_TEKKEN_FIRST = [
    *["<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"],
    *["[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"],
    *["[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"],
    "[TOOL_CONTENT]",
]
_USUAL_ROLES = {
    "bos": (_LLAMA[0], "<s>", "[BOS]"),
    "eos": (_LLAMA[1], END_OF_TEXT, "</s>", "[EOS]"),
}


def starts_as_ranks(head: bytes) -> bool:
    return bool(_FIRST_LINE.match(head))


def read_ranks(path: Path) -> Converted:
    ranks: dict[bytes, int] = {}
    for number, line in enumerate(lines_of(path), 1):
        try:
            if line.strip():
                token, rank = line.split()
                ranks[b64decode(token, validate=True)] = int(rank)
        except ValueError:
            raise TokmillError(f"{path}:{number}: not a token in base64 and its rank.") from None
    arguments, configs = path.with_name(path.name + ".json"), Configs(path)
    if arguments.is_file():
        given = read_json(arguments)
        pattern, named = given.get("pat_str"), given.get("special_tokens", {})
        if not isinstance(pattern, str):
            raise TokmillError(f'{arguments}: has no "pat_str", which says how text is split.')
        return _converted(path, ranks, pattern, {i: token for token, i in named.items()}, configs)
    size, last = len(ranks), max(ranks, key=ranks.__getitem__, default=b"")
    known = _KIMI if size == _KIMI_RANKS else _KNOWN.get((size, last.decode(errors="replace")))
    if not known:
        raise TokmillError(
            f"{path}: a rank file does not say how text is split, and this is of no model that "
            f'tokmill knows. Write {arguments.name} beside it: {{"pat_str": "o200k", '
            f'"special_tokens": {{"{END_OF_TEXT}": {size}}}}}. The pattern is a regular '
            f"expression, or one of {', '.join(PATTERNS)}."
        )
    special = {size + i: reserved_name(size + i) for i in range(known.reserved)}
    if "added_tokens_decoder" not in configs.said:
        special |= {size + i: token for i, token in known.special.items()}
    return _converted(path, ranks, known.dialect, special, configs)


def read_tekken(path: Path, content: Json) -> Converted:
    config = content["config"]
    first, size = config["default_num_special_tokens"], config["default_vocab_size"]
    listed = content["vocab"][: size - first]
    ranks = {b64decode(entry["token_bytes"]): first + entry["rank"] for entry in listed}
    named = {entry["rank"]: entry["token_str"] for entry in content.get("special_tokens") or []}
    special = {i: f"<SPECIAL_{i}>" for i in range(min(first, len(content["vocab"])))}
    special |= named or dict(enumerate(_TEKKEN_FIRST[:first]))
    return _converted(path, ranks, config["pattern"], special, Configs(path))


def _splitters(pattern: str, ranks: dict[bytes, int]) -> list[Json]:
    if pattern in PATTERNS:
        return byte_level_splitters(cast(Dialect, pattern))
    # The tokenizers library reads a + after {1,3} as a repeat.
    pattern = pattern.replace(_POSSESSIVE_THREES, _POSSESSIVE_THREES[:-1])
    # Spaces after a line end stay apart from it all the same, unless some token holds both.
    ends_apart = r"\s*[\r\n]" not in pattern or not any(
        re.search(rb"[\r\n][^\r\n]+\Z", token) and token.isspace() for token in ranks
    )
    pattern = pattern.replace(_LAST_SPACES, "" if ends_apart else r"\s++\z|")
    if dialect := dialect_of([pattern]):
        return byte_level_splitters(dialect)
    return [regex_split(pattern, "Removed", invert=True), byte_level(use_regex=False)]


def _converted(
    path: Path, ranks: dict[bytes, int], pattern: str, special: dict[int, str], configs: Configs
) -> Converted:
    vocab = {token.decode("latin-1").translate(BYTE_LETTERS): i for token, i in ranks.items()}
    if len(set(vocab.values())) < len(vocab) or not vocab.keys() >= set(BYTE_LETTERS.values()):
        raise TokmillError(f"{path}: damaged: a rank occurs twice, or some byte has none.")
    merges = merges_by_spelling(vocab, lambda pair: (vocab["".join(pair)], pair))
    usual = (added_token(i, token, special=True) for i, token in special.items())
    added = configs.added_tokens(vocab, usual)
    names = {entry["content"] for entry in added}
    roles = {role: t for role, some in _USUAL_ROLES.items() for t in some if t in names}
    content = {
        "added_tokens": added,
        "pre_tokenizer": chain("pretokenizers", _splitters(pattern, ranks)),
        "post_processor": framed(vocab, roles.get("bos") if pattern != "kimi" else None, None),
        "decoder": byte_level(use_regex=False),
        "model": {"type": "BPE", "vocab": vocab, "merges": merges, "ignore_merges": True},
    }
    return Converted(content, roles)
