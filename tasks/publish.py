"""The last step: what the stages made becomes a run's folder, with its manifest and its report."""

from collections.abc import Sequence
from datetime import UTC, datetime

from tokenizer_core.errors import TokmillError, plural
from tokenizer_core.files.atomic import Flusher
from tokenizer_core.reporting.run_page import write_report
from tokenizer_core.runs.drift import measure_drift
from tokenizer_core.runs.encoding_plan import IdsFound
from tokenizer_core.runs.history import RunOnDisk
from tokenizer_core.runs.manifest import (
    Audit,
    Cache,
    Counts,
    DatasetCounts,
    Manifest,
    ModelRecord,
    Tally,
)
from tokenizer_core.runs.preparing import Prepared
from tokenizer_core.runs.publishing import Publication
from tokenizer_core.runs.stage_files import (
    AUDIT,
    CHECKED_TEXTS,
    DUPLICATES,
    FREQUENCIES,
    SEGMENTED,
    VOCAB,
    accounts_of,
    datasets_in,
    sampled_chunks,
    with_text,
)
from tokenizer_core.runs.store import Stored
from tokenizer_core.settings.run import Settings, Stage
from tokmill.tasks.audit import AuditFound
from tokmill.tasks.cached import Result
from tokmill.tasks.count import Counted
from tokmill.tasks.dedup import Duplicates
from tokmill.tasks.segment import WordsFound
from tokmill.tasks.shards import ShardFile
from tokmill.tasks.train import ModelFound
from tokmill.tasks.vocab import VocabFound

_NANOGPT_BLOCK = 1024


class Outputs:
    """Takes each stage's results as they come, so that flushing them overlaps the later stages."""

    def __init__(self, prepared: Prepared, flusher: Flusher) -> None:
        self._prepared = prepared
        self._publication = Publication(prepared.store, flusher, write_report)
        self._counts, self._cache = Counts(), Cache(segmenting=prepared.inputs.key)
        self._model: ModelRecord | None = None
        self._audit: Audit | None = None
        self._encoded: list[Stored] = []
        self._frame: Sequence[str | None] = (None, None)
        self._datasets = dict[str, DatasetCounts]()

    def add_chunks(self, duplicates: Duplicates) -> None:
        chunks, self._counts.exact_duplicates, table = duplicates
        self._cache.chunks = chunks
        for number, chunk in enumerate(with_text(chunks)):
            stored = chunk.stored
            for dataset, documents, size in datasets_in(stored):
                self._add(dataset, {"documents": documents, "bytes": size})
            if SEGMENTED in stored.files:
                found = Result(stored, WordsFound).found
                name = f"segmented/{number:06}.parquet"
                self._publication.add(name, stored, SEGMENTED, found.documents)
                self._counts.words += found.words
            for dataset, count in chunk.duplicates.documents.items() if chunk.duplicates else ():
                self._add(dataset, {"dropped_duplicates": count})
        if table:
            self._publication.add(DUPLICATES, table, DUPLICATES, self._counts.dropped_duplicates)

    def add_frequencies(self, counted: Counted) -> None:
        frequencies, self._cache.summing = counted.frequencies, counted.summing
        distinct, total, *_ = frequencies.found
        self._counts.distinct_words, self._counts.counted_words = distinct, total
        self._publication.add(FREQUENCIES, frequencies.stored, FREQUENCIES, distinct)

    def add_vocab(self, vocab: Result[VocabFound]) -> None:
        self._cache.vocab, self._counts.vocab_entries = vocab.stored, vocab.found.entries
        self._publication.add(VOCAB, vocab.stored, VOCAB, vocab.found.entries)

    def add_model(self, model: Result[ModelFound]) -> None:
        self._cache.model, found = model.stored, model.found
        standing = self._prepared.memory.standing
        before = standing.manifest.model if standing else None
        self._model = self._prepared.model.record(found.hash, found.algorithm, found.size, before)
        for name in model.stored.files:
            self._publication.add(f"model/{name}", model.stored, name)

    def add_ids(self, encoded: list[Result[IdsFound]]) -> None:
        encoded, counts = [result for result in encoded if result.found.documents], self._counts
        self._encoded, self._frame = [result.stored for result in encoded], encoded[0].found.frame
        for result in encoded:
            for dataset, figures in result.found.figures.items():
                self._add(dataset, figures)
        if not counts.train_documents:
            raise TokmillError(
                "no document is left for the training shards. Check --valid-fraction and repeat."
            )
        counts.ids = counts.train_ids + counts.valid_ids
        for one in self._datasets.values():
            one.share = one.train_ids / max(counts.train_ids, 1)
        if CHECKED_TEXTS in self._encoded[0].files:
            self._cache.samples = {n: self._encoded[n] for n in sampled_chunks(len(encoded))}

    def add_audit(self, result: Result[AuditFound]) -> None:
        if result.found.audit:
            self._audit = Audit.model_validate(result.found.audit)
            self._publication.add(AUDIT, result.stored, AUDIT, self._audit.tokens)

    def add_shards(self, files: list[ShardFile]) -> None:
        for file in files:
            self._publication.add(*file)

    def _add(self, dataset: str, figures: dict[str, int]) -> None:
        self._counts.add(figures)
        self._datasets.setdefault(dataset, DatasetCounts(name=dataset)).add(figures)

    def publish(self, stages: dict[Stage, Tally], used: list[Stored]) -> RunOnDisk:
        """`used` is all that the run's tasks gave, whether or not it is among the outputs."""
        prepared, cache, counts, model = self._prepared, self._cache, self._counts, self._model
        cache.folders = {stored.key: stored.folder for stored in used}
        inputs = accounts_of(prepared.store, cache.chunks)
        counts.empty = sum(account.empty for account in inputs)
        counts.skipped = sum(account.skipped for account in inputs)
        before, drift = prepared.memory.published and prepared.memory.published.manifest, None
        if before and self._encoded:
            old, new = ([c.stored for c in with_text(r.chunks)] for r in (before.cache, cache))
            drift = measure_drift(prepared.store, old, new, self._encoded, counts)
        manifest = Manifest(
            created=datetime.now(UTC),
            complete=bool(self._encoded),
            settings=prepared.settings.model_dump(mode="json"),
            stages=stages,
            counts=counts,
            datasets=list(self._datasets.values()),
            model=model,
            frame=(self._frame[0], self._frame[1]),
            ids_changed=bool(model and before and before.model and before.model.hash != model.hash),
            drift=drift,
            audit=self._audit,
            notices=prepared.model.recipe.notices
            + notices_in(used)
            + _split_notices(before, prepared.settings, counts),
            inherited=prepared.inherited,
            inputs=inputs,
            skipped_files=prepared.inputs.skipped_files,
            files=self._publication.files,
            cache=cache,
        )
        return RunOnDisk(self._publication.publish(manifest), manifest)


def notices_in(used: list[Stored]) -> list[str]:
    return list(dict.fromkeys(n for stored in used for n in stored.facts.get("notices", ())))


def _split_notices(before: Manifest | None, settings: Settings, counts: Counts) -> list[str]:
    notices = []
    if settings.shard_format == "nanogpt" and counts.ids and counts.valid_ids <= _NANOGPT_BLOCK:
        notices.append(
            f"val.bin has {counts.valid_ids:,} ids, and nanoGPT needs more than its block_size. "
            f"Raise --valid-fraction{', with --retrain' * settings.keep_model}."
        )
    elif settings.valid_fraction and counts.ids and not counts.valid_documents:
        notices.append(
            f"--valid-fraction {settings.valid_fraction} held out none of the "
            f"{plural(counts.documents, 'document')}. If files were read as running text, "
            "--document line makes a document of each line."
        )
    # Without --keep-model, a run's own settings decide everything, the split included.
    was = before.settings["valid_fraction"] if before else settings.valid_fraction
    if was == settings.valid_fraction:
        return notices
    return [
        *notices,
        f"The validation split is not the previous run's, which had --valid-fraction {was}: "
        "do not mix their shards.",
    ]
