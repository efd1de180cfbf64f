"""Everything that decides how a text is cut into words, as plain data that a model can store."""

from typing import Annotated, Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_serializer, model_validator

from tokenizer_core.settings.algorithms import SegmenterName
from tokenizer_core.text.charsmap import CharsMap
from tokenizer_core.text.dialects import Dialect
from tokenizer_core.text.steps import Step
lazy from tokenizer_core.text.learnt_weights import weights_in  # It imports numpy.

# Where a space is put in, so that a first word looks like any other. Added and special tokens cut
# a text into parts. "unspaced" is only where there is no space yet.
SpaceBefore = Literal["text", "parts", "unspaced_parts", "unspaced_text", "nothing"]

_FIRST_DIALECTS = "qwen2", "llama3", "gpt2"
_LATER_STEPS = {"charsmap", "blank_spaces", "space_mark"}
_RAW_FIELDS = "space_before", "joined_to_space", "single_digits", "letters_apart", "lone_spaces"
_LATER_FIELDS = *_RAW_FIELDS, "charsmap", "keep_spaces", "revision", "learnt"
WORDS_REVISION: Final = 2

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

    charsmap: str | None = None  # For the step of that name, in base64.
    space_before: SpaceBefore | None = None  # None: "text" under `raw`, and else "nothing".
    # `raw` starts a word at each space, unless it follows one of these characters.
    joined_to_space: str = ""
    single_digits: bool = False  # `raw` makes a word of each digit.
    letters_apart: bool = False  # It cuts between an ASCII letter and any ASCII but a blank.
    # What `raw` does with a space that leads no word. "squeezed" keeps one that ends a part.
    lone_spaces: Literal["kept", "squeezed", "dropped"] = "kept"
    keep_spaces: bool = False  # `char` makes a word of each whitespace character too.
    # Of `words`. A stored model that names none has the first: `punctuation`, then jieba in Han.
    revision: Literal[1, 2] = 1
    learnt: str | None = Field(default=None, repr=False)  # Weights that cut Chinese again.

    @property
    def chosen_space_before(self) -> SpaceBefore:
        return self.space_before or ("text" if self.name == "raw" else "nothing")

    @property
    def is_imported_raw(self) -> bool:
        """Such a model reads ▁ as a space, in text and in every token, as its makers' tools do."""
        return self.name == "raw" and self.space_before is not None

    @property
    def _unused_fields(self) -> list[str]:
        fields = type(self).model_fields
        return [name for name in _LATER_FIELDS if getattr(self, name) == fields[name].default]

    @property
    def format_version(self) -> int:
        """The first version of the model file that can hold these rules."""
        is_first = self.dialect in _FIRST_DIALECTS and _LATER_STEPS.isdisjoint(self.steps)
        return 1 if is_first and len(self._unused_fields) == len(_LATER_FIELDS) else 2

    @model_serializer(mode="wrap")
    def _leave_out_unused(self, dump: Any) -> dict[str, Any]:
        """So that a model which needs none of the later fields keeps its bytes and its hash."""
        unused = self._unused_fields
        return {name: value for name, value in dump(self).items() if name not in unused}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if ("charsmap" in self.steps) != (self.charsmap is not None):
            raise ValueError("a character map and its step go together")
        if self.charsmap is not None:
            CharsMap(self.charsmap)
        if self.keep_spaces and self.name != "char":
            raise ValueError("keep_spaces is only for char")
        if self.revision > 1 and self.name != "words":
            raise ValueError("revision is only for words")
        if self.learnt is not None:
            if self.revision == 1 or not self.hmm or self.main_words is not None:
                raise ValueError("learnt weights are for words, with jieba's dictionary and HMM")
            weights_in(self.learnt)
        of_raw = set(_RAW_FIELDS).difference(self._unused_fields)
        if (self.name, self.dialect, self.space_before) == ("pattern", "gpt2", "unspaced_parts"):
            of_raw.remove("space_before")  # A byte-level file's add_prefix_space.
        if of_raw and self.name != "raw":
            raise ValueError(f"{min(of_raw)} is only for raw")
        return self
