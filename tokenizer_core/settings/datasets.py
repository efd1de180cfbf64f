"""Datasets: named groups of inputs, each read in its own way."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from os import PathLike, fspath
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer

from tokenizer_core.settings.reading import ReadingSettings

GLOB_MAGIC = re.compile(r"[*?[]")

MOST_REPEATS = 100


def _as_texts(inputs: Any) -> Any:
    """An input is kept as text, since a Path would spoil a URL."""
    inputs = [inputs] if isinstance(inputs, str | PathLike) else inputs
    if not isinstance(inputs, list | tuple):
        return inputs
    return [fspath(one) if isinstance(one, PathLike) else one for one in inputs]


InputNames = Annotated[list[str], BeforeValidator(_as_texts)]


class Dataset(ReadingSettings):
    """A reading setting that is left out is the run's."""

    name: str = Field(min_length=1, description="Its name in the outputs.")
    inputs: InputNames = Field(min_length=1, description="Files, folders, globs and URLs to read.")
    tokenizer_share: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Its share of the bytes that the tokenizer learns from. "
        "Default: its natural share.",
    )
    repeat: float = Field(
        1.0,
        ge=0,
        le=MOST_REPEATS,
        description="Passes over it in the training shards: a sample below 1, copies above.",
    )

    @model_serializer(mode="wrap")
    def _only_what_was_named(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Or a stored dataset would no longer take the run's settings."""
        return {name: value for name, value in dump(self).items() if name in self.model_fields_set}

    @property
    def reading(self) -> ReadingSettings:
        return _reading_of(self.model_dump_json(include=set(ReadingSettings.model_fields)))


@lru_cache(64)
def _reading_of(values: str) -> ReadingSettings:
    """Shared, since a shell's glob may make thousands of datasets that are read alike."""
    return ReadingSettings.model_validate_json(values)


def plain_datasets(
    inputs: Iterable[str | PathLike[str]], reading: ReadingSettings
) -> list[Dataset]:
    """A dataset for each input, named for its path."""
    paths = list(dict.fromkeys(fspath(path) for path in inputs))
    values = {name: getattr(reading, name) for name in ReadingSettings.model_fields}
    shared = Dataset.model_construct(reading.model_fields_set & set(values), **values)
    names = short_names(paths)
    return [shared.model_copy(update={"name": names[path], "inputs": [path]}) for path in paths]


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """As little of the end of each path as tells it from the others, so that moving them all
    renames none: /data/x/train.txt and /data/y/train.txt are x/train.txt and y/train.txt.
    """
    parts = {path: PurePosixPath(os.path.abspath(path)).parts[1:] for path in paths}  # noqa: PTH100
    ends = Counter(own[start:] for own in set(parts.values()) for start in range(len(own)))
    names = {}
    for path, own in parts.items():
        # A glob keeps the folder that it searches.
        last = next((i for i, part in enumerate(own) if GLOB_MAGIC.search(part)), len(own)) - 1
        start = next((i for i in range(last, 0, -1) if ends[own[i:]] == 1), 0)
        names[path] = "/".join(own[start:]) or "/"
    return names
