"""All that can be settled, or refused, before any task runs or any server starts."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from tokenizer_core.corpus.chunks import Chunk, plan_chunks
from tokenizer_core.corpus.sources import SourceFile, Sources, find_sources
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.threads import cores
from tokenizer_core.models.files import MODEL_FILE, read_model
from tokenizer_core.models.model import Model
from tokenizer_core.settings.run import Settings, Stage
from tokenizer_core.stages import keeping
from tokenizer_core.stages.training import model_of, store_model
from tokenizer_core.storage.history import Run, kept_runs
from tokenizer_core.storage.keys import code_hash, hash_json
from tokenizer_core.storage.manifest import ModelRecord, SegmentedChunk, read_manifest
from tokenizer_core.storage.store import Store, Stored
from tokenizer_core.text.dictionary import rules_of
from tokenizer_core.text.rules import Rules
from tokenizer_core.training.keys import vocab_key

if TYPE_CHECKING:
    from tokenizer_core.formats.loading import AnyTokenizer


class Plan:
    """Holds the output folder's lock until it is closed.

    `redo` is a stage to compute even if it is cached; `wait` queues for a folder that is in use.
    """

    def __init__(self, settings: Settings, redo: Stage | None = None, wait: bool = False) -> None:
        self.settings, self.redo = settings, redo
        self.store = Store(settings.out.absolute())
        self.workers = settings.workers or cores()
        self.previous: Run | None = None
        self.base: Model | None = None  # To extend.
        self.extended_from: list[str] = []
        self.kept: ModelRecord | None = None
        self.vocab: Stored | None = None  # The kept model's.
        self.model: Stored | None = None  # Kept or imported.
        self.stored_chunks: list[SegmentedChunk] | None = None  # If the input need not be read.
        self.skipped_files: dict[str, str] = {}
        self._files: list[SourceFile] = []
        self._planned: Future[list[Chunk]] | None = None
        # A new folder is not made until the settings have passed.
        self._lock = self.store.lock(wait) if self.store.root.exists() else None
        try:
            self._prepare(wait)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def start_reading(self) -> Future[list[Chunk]]:
        """Hash the input and cut it into chunks, once and in the background."""
        self._planned = self._planned or ThreadPoolExecutor(1).submit(self._plan_chunks)
        return self._planned

    def _plan_chunks(self) -> list[Chunk]:
        reading, pieces = self.settings.reading, self.store.pieces
        return plan_chunks(self._files, reading, pieces, self.workers) if self._files else []

    def _prepare(self, wait: bool) -> None:
        if self.settings.dask and not find_spec("prefect_dask"):
            raise TokmillError("--dask needs the extra: pip install 'tokmill[dask]'.")
        self._find_previous()
        imported = self._choose_model()
        settings = self.settings
        vocab_key(settings)  # Reads the stop lists.
        if settings.counts and not self.kept and not settings.counts.is_file():
            raise TokmillError(f"{settings.counts}: no such file.")
        read = settings.model_dump(mode="json", include={"inputs"}), settings.reading.model_dump()
        self.segmenting = hash_json(code_hash(), self.rules.model_dump_json(), read)
        sources = None if self._find_stored_chunks() else find_inputs(settings)

        if not self._lock:
            self._lock = self.store.lock(wait)
            if (self.store.out / "latest").exists():  # Another run finished meanwhile.
                return self._prepare(wait)
        if imported:
            self.model = self.store.make(hash_json("imported"), partial(store_model, imported))
        if sources:
            self._files, self.skipped_files = sources.files, dict(sources.skipped)

    def _find_previous(self) -> None:
        latest = self.store.out / "latest"
        if latest.is_symlink():
            try:
                self.previous = Run(latest.resolve(), read_manifest(latest))
            except TokmillError as error:
                if self.settings.keep_model and not self.settings.retrain:
                    raise TokmillError(f"{error} So no model can be kept: use --retrain.") from None
        elif latest.exists():
            raise TokmillError(f"{latest}: not tokmill's link. Move it, or choose another --out.")

    def _choose_model(self) -> AnyTokenizer | None:
        """Settle the settings and the rules. Returns the tokenizer to import, if there is one."""
        settings, previous = self.settings, self.previous
        if previous and (record := previous.manifest.model) and keeping.keeps(settings, record):
            if self.redo in ("vocab", "train"):
                raise TokmillError("the model is kept. To make a new one, add --retrain.")
            self.kept, self.settings = record, keeping.kept_settings(settings, record)
            cache = previous.manifest.cache
            self.model = keeping.recovered(self.store, cache.model, previous, "model")
            self.vocab = keeping.recovered(self.store, cache.vocab, previous, "")
            self.rules = rules_of(self.settings)
            if record.origin == "extended":
                base = read_model(self.store.path(self.model, MODEL_FILE))
                self.rules = _rules_under(base, self.settings)
            return None
        self.rules = rules_of(settings)
        if not (name := settings.extend or settings.tokenizer):
            return None

        from tokenizer_core.formats.loading import open_tokenizer
        from tokenizer_core.formats.shards import end_token_id, id_type

        tokenizer = open_tokenizer(name)
        if settings.tokenizer:
            end_token_id(tokenizer, settings.end_token, required=True)
            id_type(settings.shard_format, tokenizer.vocab_size)
            return tokenizer
        self.base = model_of(tokenizer)
        if self.base is None or self.base.algorithm not in ("bpe", "word", "char"):
            raise TokmillError(
                f"--extend {name}: only byte-level BPE and tokmill's own bpe, word "
                "and char models can be extended."
            )
        self.rules = _rules_under(self.base, settings)
        # `latest` is about to move, and `tokmill stage` must find the same model again.
        resolved = str(Path(name).resolve()) if Path(name).exists() else name
        self.extended_from = [name, resolved]
        steps = self.rules.steps
        taken = {
            "extend": resolved,
            "algorithm": self.base.algorithm,
            "segmenter": self.rules.name,
            "lowercase": "lower" in steps,
            "normal_form": next((step for step in steps if step in ("nfc", "nfkc")), None),
            "strip_accents": "strip_accents" in steps,
        }
        self.settings = settings.model_copy(update=taken)
        return None

    def _find_stored_chunks(self) -> bool:
        """A later stage starts from what the last run stored, whatever became of the input."""
        last = next(kept_runs(self.store.out), None) if self.redo not in (None, "segment") else None
        if last is None or last.manifest.cache.segmenting != self.segmenting:
            return False
        chunks = last.manifest.cache.chunks
        if not all(self.store.is_whole(chunk.stored) for chunk in chunks):
            return False
        self.stored_chunks, self.skipped_files = chunks, last.manifest.skipped_files
        return True


def find_inputs(settings: Settings) -> Sources:
    out = settings.out.resolve()
    holds_input = any(path.resolve().is_relative_to(out) for path in settings.inputs)
    ours = [out / "runs", out / ".tokmill"] if holds_input else [out]
    sources = find_sources(settings.inputs, ours)
    if settings.inputs and not sources.files:
        why = "".join(f" {path} is {reason}." for path, reason in sources.skipped[:1])
        raise TokmillError(f"there is no text to read in {settings.inputs[0]}.{why}")
    return sources


def _rules_under(base: Model, settings: Settings) -> Rules:
    """An extension cuts and normalises as its base does. jieba may guide one that has a pattern."""
    asked = rules_of(settings)
    if "algorithm" in settings.model_fields_set and settings.algorithm != base.algorithm:
        raise TokmillError(f"--extend: that model is {base.algorithm}. Leave out --algorithm.")
    guided = base.algorithm == "bpe" and base.rules.name == "pattern"
    names = (None, base.rules.name, *(("mixed", "jieba") if guided else ()))
    if settings.segmenter not in names or not {*asked.steps} <= {*base.rules.steps}:
        raise TokmillError(
            "--extend cuts and normalises text as that model does. Leave out --segmenter, "
            "--lowercase, --normal-form and --strip-accents."
        )
    whole = tuple(base.tokens[i] for i in base.added_ids) or base.rules.whole
    if guided:
        return asked.model_copy(update={"steps": base.rules.steps, "whole": whole})
    return base.rules.model_copy(update={"whole": whole})
