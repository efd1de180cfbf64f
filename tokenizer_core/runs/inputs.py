"""A run's input: the files that are found, and the chunks that they are cut into."""

from concurrent.futures import Future, ThreadPoolExecutor

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.code import code_hash
from tokenizer_core.files.digests import hash_json
from tokenizer_core.reading.chunks import Chunk, plan_chunks
from tokenizer_core.reading.fields import check_fields
from tokenizer_core.reading.sources import SourceFile, Sources, find_sources
from tokenizer_core.runs.history import kept_runs
from tokenizer_core.runs.manifest import Cache, SegmentedChunk
from tokenizer_core.runs.store import Store
from tokenizer_core.settings.datasets import plain_datasets
from tokenizer_core.settings.run import Settings
from tokenizer_core.text.rules import Rules


class Inputs:
    """With `reuse`, a run starts from the words that the last one stored, if they are whole."""

    def __init__(self, settings: Settings, rules: Rules, store: Store, reuse: bool) -> None:
        self.settings, self._store = settings, store
        code = code_hash(__name__, "tokenizer_core.runs.stage_files")
        read = settings.model_dump(mode="json", include={"inputs"}), settings.reading.model_dump()
        self.key = hash_json(code, rules.model_dump_json(), read)
        self.stored_chunks: list[SegmentedChunk] | None = None
        self._files: list[SourceFile] = []
        self._chunks: Future[list[Chunk]] | None = None
        last = next(kept_runs(store.out), None) if reuse else None
        if last and self._fits(last.manifest.cache):
            self.stored_chunks = last.manifest.cache.chunks
            self.skipped_files = last.manifest.skipped_files
        else:
            self._files, skipped = find_inputs(settings)
            self.skipped_files = dict(skipped)

    def _fits(self, cache: Cache) -> bool:
        whole = (self._store.is_whole(chunk.stored) for chunk in cache.chunks)
        return cache.segmenting == self.key and all(whole)

    def start_reading(self) -> Future[list[Chunk]]:
        """Hash the input and cut it into chunks, once and in the background."""
        self._chunks = self._chunks or ThreadPoolExecutor(1).submit(self._plan_chunks)
        return self._chunks

    def _plan_chunks(self) -> list[Chunk]:
        return (
            plan_chunks(self._files, self._store.parts, self.settings.workers)
            if self._files
            else []
        )


def find_inputs(settings: Settings) -> Sources:
    out = settings.out.resolve()
    holds_input = any(path.resolve().is_relative_to(out) for path in settings.inputs)
    ours = [out / "runs", out / ".tokmill"] if holds_input else [out]
    sources = find_sources(plain_datasets(settings.inputs, settings), ours)
    if settings.inputs and not sources.files:
        why = "".join(f" {path} is {reason}." for path, reason in sources.skipped[:1])
        raise TokmillError(f"there is no text to read in {settings.inputs[0]}.{why}")
    check_fields(sources.files)
    return sources
