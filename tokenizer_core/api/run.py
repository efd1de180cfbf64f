"""`Run`: what a finished run made."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tokenizer_core.errors import TokmillError
from tokenizer_core.runs.manifest import Manifest

if TYPE_CHECKING:
    from tokenizer_core.api.tokenizer import Tokenizer
    from tokenizer_core.formats.library import LibraryTokenizer
    from tokenizer_core.runs.shards import Shards


class Run:
    """`folder` is the run's own, so a later run changes nothing here.

    A plain class, since Prefect would search each field of a returned record for futures.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest

    def __reduce__(self) -> tuple[type[Run], tuple[Path, Manifest]]:
        return Run, (self.folder, self.manifest)

    def __repr__(self) -> str:
        return f"<Run: {self.folder}>"

    @cached_property
    def tokenizer(self) -> Tokenizer | LibraryTokenizer:
        from tokenizer_core.api.tokenizer import Tokenizer

        self._require(self.manifest.model is not None, "tokenizer")
        return Tokenizer.load(self.folder / "model")

    @cached_property
    def shards(self) -> Shards:
        """The training split. Its `valid` is the validation split."""
        from tokenizer_core.runs.shards import open_shards

        self._require(self.manifest.complete, "shards")
        return open_shards(self.folder)

    def _require(self, is_there: bool, what: str) -> None:
        if not is_there:
            last = list(self.manifest.stages)[-1]
            raise TokmillError(f"{self.folder}: has no {what}, since the run ended after {last}.")
