"""The algorithms and segmenters by name, with what can be said of each without running it.

Code asks for a trait, and never for a name. An algorithm's work is in `algorithms/`.
"""

from typing import Literal, NamedTuple, get_args

AlgorithmName = Literal["bpe", "wordpiece", "unigram", "word", "char"]
SegmenterName = Literal[
    "mixed", "pattern", "jieba", "raw", "words", "punctuation", "whitespace", "bert", "char"
]
PatternName = Literal["qwen2", "qwen3.5", "llama3", "gpt2", "o200k", "tekken", "deepseek", "kimi"]

END_OF_TEXT = "<|endoftext|>"
SPARE_TOKEN = "<|spare_{}|>"
CHATML, CHATML_TOKENS = "chatml", ("<|im_start|>", "<|im_end|>")
LOSSLESS = ("mixed", "pattern", "jieba", "raw")
USES_JIEBA = ("mixed", "jieba", "words")

_ANY: tuple[SegmenterName, ...] = get_args(SegmenterName)
_OF_WORDS = ("stop_words", "drop_punctuation", "subsample")
_OF_RAW = ("single_digits", "space_runs")
_OF_SUBWORDS = ("added_tokens", "character_coverage", "max_token_length", "memory", "chat_template")


class Traits(NamedTuple):
    segmenter: SegmenterName  # The default,
    segmenters: tuple[SegmenterName, ...]  # among these.
    own_settings: tuple[str, ...]  # Those that not every algorithm takes.
    whole_words: bool = False  # The vocab table is the model.
    unk_token: str = "<unk>"
    eos_token: str | None = None
    special_tokens: tuple[str, ...] = ()  # Unless others are named.
    always_byte_fallback: bool = False
    continuation: str = ""  # Leads each token that is not the first of its word.
    decodes_with_spaces: bool = False  # Between words, where the segmenter dropped them.
    most_alpha: float = 0
    extendable: bool = False


TRAITS: dict[AlgorithmName, Traits] = {
    "bpe": Traits(
        "mixed",
        _ANY,
        (
            *_OF_SUBWORDS,
            *_OF_RAW,
            "alphabet",
            "word_end",
            "byte_fallback",
            "phrase_share",
            "superword_share",
            "enable_sampling",
        ),
        eos_token=END_OF_TEXT,
        most_alpha=1,  # It is a probability.
        extendable=True,
    ),
    "wordpiece": Traits(
        "bert",
        ("bert", "words", "punctuation", "whitespace", "char"),  # It cannot keep whitespace.
        (*_OF_SUBWORDS, "criterion", "min_gain"),
        unk_token="[UNK]",
        special_tokens=("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
        continuation="##",
        decodes_with_spaces=True,
    ),
    "unigram": Traits(
        "mixed",
        _ANY,
        (*_OF_SUBWORDS, *_OF_RAW, "keep_share", "phrase_share", "enable_sampling", "nbest_size"),
        eos_token=END_OF_TEXT,
        always_byte_fallback=True,
        most_alpha=1e6,
        extendable=True,
    ),
    "word": Traits(
        "words",
        tuple(name for name in _ANY if name != "raw"),
        (*_OF_WORDS, "min_length"),
        whole_words=True,
        decodes_with_spaces=True,
        extendable=True,
    ),
    "char": Traits(
        "char", ("char",), (*_OF_WORDS, "keep_spaces"), whole_words=True, extendable=True
    ),
}

# Each setting that only some algorithms take, with those.
ONLY_FOR = {
    setting: tuple(name for name, other in TRAITS.items() if setting in other.own_settings)
    for traits in TRAITS.values()
    for setting in traits.own_settings
}
