"""What the stages of one run have made so far, and the run that it becomes."""

from datetime import UTC, datetime

from tokenizer_core.settings.run import Stage
from tokenizer_core.stages import keeping
from tokenizer_core.stages.counting import FREQUENCIES
from tokenizer_core.stages.drift import measure_drift
from tokenizer_core.stages.encoding import SPLITS
from tokenizer_core.stages.plan import Plan
from tokenizer_core.stages.segmenting import SEGMENTED, accounts_of
from tokenizer_core.stages.training import VOCAB
from tokenizer_core.storage.history import Run
from tokenizer_core.storage.manifest import (
    Cache,
    Counts,
    Manifest,
    ModelRecord,
    SegmentedChunk,
    Tally,
)
from tokenizer_core.storage.publishing import Publication
from tokenizer_core.storage.store import Stored


def with_text(chunks: list[SegmentedChunk]) -> list[SegmentedChunk]:
    return [chunk for chunk in chunks if chunk.stored.facts["documents"]]


class Results:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.publication = Publication(plan.store)
        self.counts, self.cache = Counts(), Cache(segmenting=plan.segmenting)
        self.encoded: list[Stored] = []

    def add_segmented(self, chunks: list[SegmentedChunk]) -> None:
        self.cache.chunks = chunks
        for number, chunk in enumerate(with_text(chunks)):
            name, rows = f"segmented/{number:06}.parquet", chunk.stored.facts["documents"]
            self.publication.add(name, chunk.stored, SEGMENTED, rows)
        self._sum([chunk.stored for chunk in chunks], "documents", "bytes", "words")

    def add_frequencies(self, frequencies: Stored) -> None:
        self.counts.distinct_words = frequencies.facts["distinct_words"]
        self.counts.counted_words = frequencies.facts["total_count"]
        self.publication.add(FREQUENCIES, frequencies, FREQUENCIES, self.counts.distinct_words)

    def add_vocab(self, vocab: Stored) -> None:
        self.cache.vocab, self.counts.vocab_entries = vocab, vocab.facts["entries"]
        self.publication.add(VOCAB, vocab, VOCAB, self.counts.vocab_entries)

    def add_model(self, model: Stored) -> None:
        self.cache.model = model
        for name in model.files:
            self.publication.add(f"model/{name}", model, name)

    def add_shards(self, encoded: list[Stored], packed: Stored | None) -> None:
        self.encoded = encoded
        self._sum(encoded, "valid_documents", "ids", "tokens", "unknown", "dropped")
        if packed:
            for name in packed.files:
                self.publication.add(f"shards/{name}", packed, name)
            return
        for split, file in SPLITS.items():
            folder = "shards/valid" if split == "valid" else "shards"
            for number, part in enumerate(part for part in encoded if file in part.files):
                name = f"{folder}/{split}-{number:06}.parquet"
                self.publication.add(name, part, file, part.facts[f"{split}_documents"])

    def _sum(self, parts: list[Stored], *names: str) -> None:
        for name in names:
            setattr(self.counts, name, sum(part.facts[name] for part in parts))

    def publish(self, stages: dict[Stage, Tally], used: list[Stored]) -> Run:
        """`used` is all that the run's tasks gave, whether or not it is among the outputs."""
        plan, cache, store = self.plan, self.cache, self.plan.store
        used = [*(c.stored for c in cache.chunks), *used, *filter(None, [cache.vocab, cache.model])]
        cache.folders = {stored.key: stored.folder for stored in used}
        inputs = accounts_of(store, cache.chunks)
        self.counts.empty = sum(account.empty for account in inputs)
        self.counts.skipped = sum(account.skipped for account in inputs)
        model, before = self._model_record(), plan.previous and plan.previous.manifest
        drift = None
        if before and self.encoded:
            old, new = ([c.stored for c in with_text(r.chunks)] for r in (before.cache, cache))
            drift = measure_drift(store, old, new, self.encoded, self.counts)
        manifest = Manifest(
            created=datetime.now(UTC),
            complete=bool(self.encoded),
            settings=plan.settings.model_dump(mode="json"),
            stages=stages,
            counts=self.counts,
            model=model,
            ids_changed=bool(model and before and before.model and before.model.hash != model.hash),
            drift=drift,
            notices=list(dict.fromkeys(n for s in used for n in s.facts.get("notices", ()))),
            inputs=inputs,
            skipped_files=plan.skipped_files,
            files=self.publication.files,
            cache=cache,
        )
        return Run(self.publication.publish(manifest), manifest)

    def _model_record(self) -> ModelRecord | None:
        plan, model = self.plan, self.cache.model
        if model is None:
            return None
        if plan.kept:
            return plan.kept.model_copy(update={"kept": True})
        return ModelRecord(
            hash=model.facts["hash"],
            algorithm=model.facts["algorithm"],
            size=model.facts["size"],
            origin="imported" if plan.model else "extended" if plan.base else "trained",
            settings=keeping.shaping_settings(plan.settings),
            recipe=keeping.recipe_of(plan.settings),
            extended_from=plan.extended_from,
        )
