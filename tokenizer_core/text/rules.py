"""Everything that decides how a text is cut into words, as plain data that a model can store."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from tokenizer_core.settings.algorithms import SegmenterName

# Applied in the order given. "hf_nfc" and "strip_accents" know only the characters that Hugging
# Face's tokenizers knows (Unicode 9), so that a file behaves here exactly as it does there.
Step = Literal["bert_clean", "nfc", "nfkc", "strip_accents", "lower", "hf_nfc"]
Dialect = Literal["qwen2", "llama3", "gpt2"]

PATTERNS: dict[Dialect, str] = {
    "qwen2": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "llama3": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
}

MAX_WORD_LENGTH = 1000  # Bounds the trie's depth, which keeps segmenting linear.
MAX_FREQUENCY = 2**53
Word = Annotated[str, Field(min_length=1, max_length=MAX_WORD_LENGTH)]
Frequency = Annotated[int, Field(ge=0, le=MAX_FREQUENCY)]


class Rules(BaseModel):
    """Holds dictionary contents, never paths: its JSON is a complete cache key."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    name: SegmenterName
    dialect: Dialect = "qwen2"  # Which of PATTERNS `pattern` and `mixed` follow.
    steps: tuple[Step, ...] = ()
    hmm: bool = True
    main_words: tuple[tuple[Word, Frequency], ...] | None = None  # None: jieba's own dictionary.
    # In order. No frequency: just enough to cut the word out. Zero deletes the word.
    user_words: tuple[tuple[Word, Frequency | None], ...] = ()
    whole: tuple[Word, ...] = ()  # Strings that are one word wherever they occur: added tokens.
