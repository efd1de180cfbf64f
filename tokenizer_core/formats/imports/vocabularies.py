"""GPT-2's vocab.json with its merges.txt, and BERT's vocab.txt, as transformers reads them."""

from pathlib import Path

from tokenizer_core.algorithms.companions import Json, token_named
from tokenizer_core.algorithms.model import BYTE_LETTERS
from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.exports.hf import byte_level, byte_level_splitters, chain
from tokenizer_core.formats.imports.common import Configs, Converted, added_token, lines_of
from tokenizer_core.settings.algorithms import END_OF_TEXT
from tokenizer_core.text.dialects import Dialect

MERGES = "merges.txt"
_BERT_ROLES = {role: f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}
_ROBERTA_ROLES = {"bos": "<s>", "eos": "</s>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"}


def _merges_beside(path: Path) -> Path:
    names = [f"{path.stem}-{MERGES}", path.stem.removesuffix("vocab") + MERGES, MERGES, "vocab.bpe"]
    if found := next(filter(Path.is_file, map(path.with_name, names)), None):
        return found
    raise TokmillError(f"{path}: a vocab.json needs its {MERGES} beside it.")


def _read_merges(path: Path, vocab: dict[str, int]) -> list[list[str]]:
    merges = []
    for number, line in enumerate(lines_of(path), 1):
        pair = line.split()
        if not pair or (number == 1 and line.startswith("#version")):
            continue
        if len(pair) != 2 or not vocab.keys() >= {*pair, "".join(pair)}:
            raise TokmillError(
                f"{path}:{number}: {line[:80]!r} is not two tokens that make a third. "
                "Are the files of one model?"
            )
        merges.append(pair)
    return merges


def read_vocab_json(path: Path, vocab: dict[str, int]) -> Converted:
    merges, configs = _read_merges(_merges_beside(path), vocab), Configs(path)
    if BYTE_LETTERS[ord(" ")] not in vocab or "a</w>" in vocab:
        raise TokmillError(
            f"{path}: it is not byte-level as GPT-2's is, and does not say how it splits text. "
            "Give the model's tokenizer.json."
        )
    made = {left + right for left, right in merges}
    unmade = [token for token in vocab if len(token) > 1 and token not in made]
    unexplained = sum(not token.startswith(("<", "[", "madeupword")) for token in unmade)
    if unexplained > len(vocab) // 100 + 64:  # A file cut short would give other ids in silence.
        raise TokmillError(f"{path}: its {MERGES} makes few of its tokens. Is that file cut short?")
    roles = _ROBERTA_ROLES if "</s>" in unmade else {"eos": END_OF_TEXT}
    roles = {role: token for role, token in roles.items() if token in unmade}
    usual = [added_token(vocab[t], t, special=True, lstrip=t == "<mask>") for t in roles.values()]
    added = configs.added_tokens(vocab, usual)
    is_qwen, frame = configs.family.startswith("qwen"), None
    dialect: Dialect = "qwen3.5" if "3_5" in configs.family else "qwen2" if is_qwen else "gpt2"
    if configs.family.startswith(("roberta", "bart")) and {"bos", "eos"} <= roles.keys():
        frame = _bert_frame("RobertaProcessing", vocab, "<s>", "</s>")
        frame |= {"trim_offsets": True, "add_prefix_space": False}
    splitters = byte_level_splitters(dialect)
    splitters[-1]["add_prefix_space"] = bool(configs.said.get("add_prefix_space"))
    content = {
        "added_tokens": added,
        "normalizer": {"type": "NFC"} if is_qwen else None,
        "pre_tokenizer": chain("pretokenizers", splitters),
        "post_processor": frame,
        "decoder": byte_level(use_regex=False),
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    }
    return Converted(content, roles)


def _bert_frame(kind: str, vocab: dict[str, int], first: str, last: str) -> Json:
    return {"type": kind, "cls": [first, vocab[first]], "sep": [last, vocab[last]]}


def read_vocab_txt(path: Path) -> Converted:
    configs = Configs(path)
    lines = (line.rstrip(" \t") for line in lines_of(path))
    vocab = {token: i for i, token in enumerate(lines) if token}  # A blank line takes an id too.
    roles = {
        role: token
        for role, usual in _BERT_ROLES.items()
        if (token := token_named(configs.said.get(f"{role}_token")) or usual) in vocab
    }
    if "unk" not in roles:
        raise TokmillError(
            f"{path}: not a tokenizer. BERT's vocab.txt has a token on each line, and [UNK] "
            "among them."
        )
    usual = [added_token(vocab[token], token, special=True) for token in roles.values()]
    has_capitals = "A" in vocab  # Without a config, this tells a cased model.
    normaliser = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": configs.said.get("tokenize_chinese_chars", True),
        "strip_accents": configs.said.get("strip_accents"),
        "lowercase": configs.said.get("do_lower_case", not has_capitals),
    }
    is_framed = {"cls", "sep"} <= roles.keys()
    content = {
        "added_tokens": configs.added_tokens(vocab, usual),
        "normalizer": normaliser,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": _bert_frame("BertProcessing", vocab, roles["cls"], roles["sep"])
        if is_framed
        else None,
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": False},
        "model": {
            "type": "WordPiece",
            "vocab": vocab,
            "unk_token": roles["unk"],
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    return Converted(content, roles)
