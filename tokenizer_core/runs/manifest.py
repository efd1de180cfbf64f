"""`manifest.json`: all that a run read, made and cost."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, computed_field

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.versions import unknown_version
from tokenizer_core.runs.holding import MANIFEST
from tokenizer_core.runs.store import FileRecord, Stored
from tokenizer_core.settings.algorithms import TRAITS
from tokenizer_core.settings.run import Stage

FORMAT_VERSION = 2


class Record(BaseModel, defer_build=True):
    pass


class Output(FileRecord):
    rows: int | None = None


class Problem(Record):
    line: int
    reason: str
    action: str  # skipped, replaced or ignored


class Input(Record):
    """What became of each document of one file."""

    dataset: str = ""
    source: str
    read: int
    empty: int
    skipped: int
    problems: list[Problem]
    document: str = "line"  # What one document is: a line, paragraph, file or record.


class TextCounts(Record):
    """Of one dataset, or of all. Zero for a stage that did not run."""

    documents: int = 0
    bytes: int = 0
    train_documents: int = 0  # In the training shards, repeats included.
    valid_documents: int = 0
    train_ids: int = 0  # In the training shards, end ids and repeats included.
    valid_ids: int = 0
    tokens: int = 0  # Of each document once, without end ids.
    unknown: int = 0
    dropped: int = 0  # Stop words and subsampled words.
    dropped_duplicates: int = 0  # By --dedup. They are among the documents, bytes and tokens.

    @computed_field  # type: ignore[prop-decorator]
    @property
    def bytes_per_token(self) -> float | None:
        """As if no word had been dropped, or their bytes would count for the others."""
        return self.bytes / (self.tokens + self.dropped) if self.tokens + self.dropped else None

    def add(self, figures: Mapping[str, int]) -> None:
        for name, value in figures.items():
            setattr(self, name, getattr(self, name) + value)


class DatasetCounts(TextCounts):
    name: str
    share: float = 0.0  # Of the ids in the training shards.


class Counts(TextCounts):
    empty: int = 0
    skipped: int = 0
    exact_duplicates: int | None = None  # Copies of an earlier document. Version 1 did not count.
    words: int = 0
    counted_words: int = 0  # Without the validation documents'; or the count table's total.
    distinct_words: int = 0
    vocab_entries: int = 0
    ids: int = 0  # In the shards of both splits.


class Tally(Record):
    """Chunks, for the stages that divide their work; seconds on the wall clock."""

    computed: int = 0
    cached: int = 0
    seconds: float = 0.0


class ModelRecord(Record):
    hash: str  # As the shards name it.
    algorithm: str
    size: int
    origin: Literal["trained", "extended", "shrunk", "imported"]
    kept: bool = False  # Taken over from the run before.
    settings: dict[str, Any]  # Those that made it, where not the default.
    recipe: dict[str, Any]  # All of them, with defaults resolved and files as their hashes.
    extended_from: list[str] = []  # As it was named, and with links resolved.
    changes: list[str] = []  # The extensions and shrinkings that the folder has had, as hashes.
    # By setting, the other values that the folder's earlier models had. Version 1 did not say.
    earlier: dict[str, list[Any]] | None = None

    @property
    def has_whole_words(self) -> bool:
        """`algorithm` is "external" for a tokenizer that only its library can run."""
        return any(name == self.algorithm and one.whole_words for name, one in TRAITS.items())


class Compression(Record):
    documents: int
    bytes: int
    tokens: int
    unknown: int

    @property
    def bytes_per_token(self) -> float:
        return self.bytes / max(self.tokens, 1)

    @property
    def unknown_share(self) -> float:
        return self.unknown / max(self.tokens, 1)


class Drift(Record):
    """How this run's model does on documents that the previous run had, and on the others."""

    old: Compression
    new: Compression


class AuditedToken(Record):
    """`place` is the first training document that has it, or has the token that it is `inside`."""

    id: int
    text: str
    uses: int
    documents: int  # Distinct ones, counted no further than one more than a few.
    place: str | None
    inside: str | None = None


class Audit(Record):
    """Of the tokens that the model learnt, over the training documents."""

    tokens: int
    rare: int
    narrow: int  # Not rare, and yet from only a few distinct documents.
    supported: int | None  # Where too many are rare: the --vocab-size or --add-tokens to take.
    rarest: list[AuditedToken]
    narrowest: list[AuditedToken]
    longest: list[AuditedToken]


class Mask(FileRecord):
    """The places of a chunk's duplicates."""

    path: str  # Among the store's objects.
    documents: dict[str, int]  # By dataset.


class SegmentedChunk(Record):
    """A chunk that has been read: by `segment` or, in a run that makes no words, by `encode`."""

    label: str
    stored: Stored
    continues: bool = False  # It goes on with the file of the chunk before.
    duplicates: Mask | None = None


class Summing(Record):
    """The chunks' counts and their sums, which the next run brings up to date."""

    chunks: list[Stored]
    ranges: list[Stored]


class Cache(Record):
    """What the run uses of the store, for `stage`, --keep-model, drift and `clean`."""

    segmenting: str = ""
    chunks: list[SegmentedChunk] = []
    summing: Summing | None = None
    samples: dict[int, Stored] = {}  # For `verify`, by the chunk's number among those with text.
    vocab: Stored | None = None
    model: Stored | None = None
    folders: dict[str, str] = {}  # By key.


class Manifest(Record):
    format_version: Literal[1, 2] = 2
    created: datetime
    complete: bool  # It made shards.
    settings: dict[str, Any]
    stages: dict[Stage, Tally]
    counts: Counts
    datasets: list[DatasetCounts] = []
    model: ModelRecord | None
    frame: tuple[str | None, str | None] = (None, None)  # The tokens round each document.
    ids_changed: bool  # Its model is not the previous run's.
    drift: Drift | None
    audit: Audit | None = None
    notices: list[str]
    inherited: list[str] = []  # The settings that were left out, and taken from the run before.
    inputs: list[Input]
    skipped_files: dict[str, str]  # Path: reason.
    files: dict[str, Output]  # By path in the run's folder.
    cache: Cache


def read_manifest(run_folder: Path) -> Manifest:
    path = run_folder / MANIFEST
    try:
        manifest = Manifest.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        raise TokmillError(f"{path}: missing.") from None
    except ValidationError as error:
        for fault in error.errors():
            if fault["loc"] == ("format_version",):
                raise unknown_version(path, fault["input"], FORMAT_VERSION) from None
        raise TokmillError(f"{path}: damaged: {error.errors()[0]['msg']}.") from None
    if manifest.format_version == 1:  # It had one text field, and no dataset was repeated.
        counts = manifest.counts
        counts.train_documents = (counts.documents - counts.valid_documents) * manifest.complete
        field = manifest.settings.get("text_field", "text")
        manifest.settings["text_field"] = [] if field == "text" else [field]
    # `clean` deletes these paths, so none may lead out of the run's folder.
    if any(name.startswith("/") or ".." in name.split("/") for name in manifest.files):
        raise TokmillError(f"{path}: damaged: it names a file outside its run.")
    return manifest
