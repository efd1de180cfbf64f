"""The models to export, and the tools that read them."""

import json

import sentencepiece
import tiktoken
from tiktoken.load import load_tiktoken_bpe

AS_TEXT = {"add_special_tokens": False, "split_special_tokens": True}  # As tokmill encodes.
CHARS, RAW = {"alphabet": "chars"}, {"segmenter": "raw"}
UNIGRAM, WORDPIECE, WORD = ({"algorithm": name} for name in ("unigram", "wordpiece", "word"))
ADDED = {"added_tokens": ["New York", "纽约", "ing."]}
FOLDED = {"lowercase": True, "strip_accents": True}
MODELS = {
    "bpe": {},
    "bpe-folded": FOLDED | ADDED,
    "bpe-nfkc": {"normal_form": "nfkc"},
    "bpe-whitespace": {"segmenter": "whitespace"},
    "bpe-special": {"special_tokens": ["EOS", "<unk>"]},
    "bpe-superwords": {"superword_share": 0.3},
    "chars": CHARS | {"character_coverage": 0.99},
    "chars-unk": CHARS | {"segmenter": "punctuation"},
    "chars-raw": RAW,
    "unigram": UNIGRAM | {"special_tokens": ["EOS"]},
    "unigram-raw": UNIGRAM | RAW,
    "unigram-raw-folded": UNIGRAM | RAW | FOLDED,
    "wordpiece": WORDPIECE,
    "wordpiece-folded": WORDPIECE | FOLDED | ADDED,
    "wordpiece-whitespace": WORDPIECE | {"segmenter": "whitespace"},
    "word": WORD | {"segmenter": "punctuation"},
    "word-pattern": WORD | {"segmenter": "pattern"},
    "char": {"algorithm": "char"},
}
# What an export may name as beyond the other tool, and the parts of our texts that this covers.
LIMITS = {
    "holds ▁": ["▁"],
    "Unicode added": ["\U0001f16c"],
    "reserved token": ["<0x", "<unk>", "<|endoftext|>", "[UNK]", "[CLS]"],
}


def within(said, texts):
    barred = [part for limit, parts in LIMITS.items() if limit in said for part in parts]
    return [text for text in texts if not any(part in text for part in barred)]


def in_tiktoken(folder):
    arguments = json.loads((folder / "tokenizer.tiktoken.json").read_bytes())
    ranks = load_tiktoken_bpe(str(folder / "tokenizer.tiktoken"))
    return tiktoken.Encoding("ours", mergeable_ranks=ranks, **arguments)


def in_sentencepiece(folder):
    return sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
