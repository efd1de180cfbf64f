"""What encoding a chunk is told, and what it finds. Nothing here loads a kernel."""

from collections.abc import Sequence
from typing import NamedTuple

from tokenizer_core.runs.stage_files import DatasetSize, Selection
from tokenizer_core.settings.sharding import ShardFormat

StoredPiece = tuple[str, int, int]  # Its stem in a job's folder, its documents and its ids.


class Encoding(NamedTuple):
    """All that encoding reads of the settings."""

    format: ShardFormat | None  # None where the ids are only for the audit.
    audits: bool
    imported: bool
    end_token: str | None
    bos: bool
    allow_special: bool
    selection: Selection
    sampling: tuple[float, int] | None  # --alpha and --nbest-size.
    repeats: dict[str, float]
    seed: int  # 0 where nothing is drawn.
    documents_before: int | None  # In the chunk's file. None where no document needs a seed.

    @property
    def key(self) -> object:
        return self._asdict() | {"selection": self.selection.key}


class IdsFound(NamedTuple):
    documents: int = 0
    bytes: int = 0
    datasets: Sequence[DatasetSize] = ()
    passes: Sequence[StoredPiece] = ()  # One for each time that training meets some of them.
    valid: StoredPiece | None = None
    figures: dict[str, dict[str, int]] = {}  # noqa: RUF012  (by dataset)
    frame: Sequence[str | None] = (None, None)
    unknown_words: int = 0  # The unknown ids, with those that subsampling dropped.
