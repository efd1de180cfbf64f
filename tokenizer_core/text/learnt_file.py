"""The file that holds a learnt segmenter: its weights and its user words."""

import json
from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import write_atomically
from tokenizer_core.files.versions import unknown_version
from tokenizer_core.text.learnt_weights import checked_weights
from tokenizer_core.text.rules import Frequency, Word

_FORMAT: Final = "tokmill segmenter"
_VERSION: Final = 1


class LearntFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    format: Literal["tokmill segmenter"] = _FORMAT
    format_version: Literal[1] = _VERSION
    user_words: tuple[tuple[Word, Frequency | None], ...] = ()
    weights: Annotated[str, AfterValidator(checked_weights)]

    @staticmethod
    def read(path: Path) -> LearntFile:
        content = _content(path)
        if content is None:
            raise TokmillError(
                f"{path}: not a segmenter's file, or cut off. `tokmill train-segmenter` makes one."
            )
        if content.get("format_version") != _VERSION:
            raise unknown_version(path, content.get("format_version"), _VERSION)
        try:
            return LearntFile.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            reason = fault["msg"].removeprefix("Value error, ")
            raise TokmillError(f"{path}: damaged: {fault['loc'][0]}: {reason}.") from None

    def write(self, path: Path) -> None:
        refuse_to_replace(path)
        try:
            write_atomically(path, self.model_dump_json() + "\n")
        except OSError as error:
            raise TokmillError(f"{path}: cannot be written: {error.strerror}.") from None


def _content(path: Path) -> dict | None:
    """The file's JSON, if it says that it is a segmenter."""
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None
    except ValueError, RecursionError:
        return None
    return content if isinstance(content, dict) and content.get("format") == _FORMAT else None


def refuse_to_replace(path: Path) -> None:
    """Only an earlier segmenter, or an empty file, may be written over."""
    is_free = not path.exists() or (path.is_file() and not path.stat().st_size)
    if not is_free and not (path.is_file() and _content(path)):
        raise TokmillError(f"{path}: it exists, and is not a segmenter's file. Name a new file.")
