"""A finished run's segmented words as lists of strings, for tools that read a corpus many times."""

from collections.abc import Iterator
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model
from tokenizer_core.algorithms.recipe import Recipe
from tokenizer_core.algorithms.words.encoder import cleaning_of
from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.shards.layout import Split
from tokenizer_core.kernels.arrays import Array, running_total
from tokenizer_core.runs.holding import hold_run
from tokenizer_core.runs.manifest import Manifest, read_manifest
from tokenizer_core.runs.shards import check_split
from tokenizer_core.runs.stage_files import (
    DOCUMENTS,
    Selection,
    document_hashes,
    read_segmented,
    with_text,
)
from tokenizer_core.runs.store import Store
from tokenizer_core.settings.run import CLEANING
from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokenizer_core.text.cleaner import cleaner_for
from tokenizer_core.text.cleaning import Cleaning
from tokenizer_core.text.segmented import Segmented

_WORDS_AT_ONCE = 1 << 16  # As Python's lists, which take twice the room of the stored words.
_SPELLING = ("algorithm", "lowercase", "normal_form", "strip_accents", "word_list_encoding")


class StoredWords:
    """Each pass gives a list of words for each document, and holds one chunk at a time.

    While this lives, `tokmill clean` spares its run.
    """

    def __init__(self, folder: Path, split: Split, max_length: int | None) -> None:
        check_split(split)
        if max_length is not None and not (isinstance(max_length, Integral) and max_length > 0):
            raise TokmillError(f"max_length is a whole number of 1 or more, not {max_length!r}.")
        self.folder, self.split, self.max_length = folder, split, max_length
        self._hold = hold_run(folder)
        self._manifest = manifest = read_manifest(folder)
        self._files = [name for name in sorted(manifest.files) if name.startswith("segmented/")]
        if not self._files:
            raise TokmillError(
                f"{folder}: has no segmented words. They need text as input, and with "
                "--tokenizer also --word-tables."
            )
        if split == "valid" and not manifest.settings["valid_fraction"]:
            raise TokmillError(f"{folder}: no validation documents. Raise --valid-fraction.")
        self._cleaning = _cleaning_of(folder, manifest)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredWords, (self.folder, self.split, self.max_length)

    def __repr__(self) -> str:
        return f"<words of the {self.split} split: {self.folder}>"

    def __iter__(self) -> Iterator[list[str]]:
        for number in range(len(self._files)):
            yield from self._lists(self._chunk(number))

    def _chunk(self, number: int) -> Segmented:
        path = self.folder / self._files[number]
        if not self._manifest.files[self._files[number]].matches(path):
            raise TokmillError(f"{path}: damaged or missing. Run tokmill again to rebuild it.")
        (segmented, _), wanted = read_segmented(path), self._wanted(number)
        return segmented if wanted is None else segmented.select(wanted)

    def _wanted(self, number: int) -> Array | None:
        """Which of a chunk's documents are in the split and are no duplicates, unless all are."""
        chunk = with_text(self._manifest.cache.chunks)[number]
        store = Store(self.folder.parent.parent)
        fraction = self._manifest.settings["valid_fraction"]
        if not (fraction or chunk.duplicates):
            return None
        selection, path = Selection.of(store, chunk, fraction), store.path(chunk.stored, DOCUMENTS)
        files = (chunk.stored.files[DOCUMENTS], path), (chunk.duplicates, selection.mask)
        if not all(file.matches(place) for file, place in files if file and place):
            raise TokmillError(
                f"{self.folder}: its output folder's cache no longer says which documents were "
                "held out or dropped. Run tokmill again to rebuild it."
            )
        trained_on, held_out = selection.splits(document_hashes(path.parent))
        return held_out if self.split == "valid" else trained_on

    def _lists(self, chunk: Segmented) -> Iterator[list[str]]:
        spelt = np.array(chunk.lexicon.to_arrow().to_pylist(), object)
        cleaning, spared = self._cleaning
        kept = cleaner_for(cleaning).keeps(chunk.lexicon, spared)
        for _, batch in chunk.batches(_WORDS_AT_ONCE):
            stays = kept[batch.references]
            words = spelt[batch.references[stays]].tolist()
            step = self.max_length
            for start, end in pairwise(running_total(stays)[batch.word_offsets].tolist()):
                if step and end - start > step:
                    yield from (words[at : min(at + step, end)] for at in range(start, end, step))
                else:
                    yield words[start:end]


def _cleaning_of(folder: Path, manifest: Manifest) -> tuple[Cleaning, list[str]]:
    """What the run drops, and the reserved tokens, which it never does."""
    if manifest.settings["tokenizer"]:  # Its model did not cut these words.
        return Cleaning(), []
    if manifest.model:
        model = read_model(folder / "model" / MODEL_FILE)
        return cleaning_of(model), [model.tokens[i] for i in model.special_ids]
    names = (*CLEANING, *_SPELLING, "special_tokens", "bos_token", "eos_token", "pad_token")
    values = {name: value for name, value in manifest.settings.items() if name in names}
    recipe = Recipe(TokenizingSettings.checked(**values))
    return recipe.cleaning, recipe.settings.reserved_tokens
