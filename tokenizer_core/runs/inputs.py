"""A run's input: the files that are found, and the chunks that they are cut into."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.code import code_hash
from tokenizer_core.files.digests import hash_json
from tokenizer_core.files.published import own_prefixes
from tokenizer_core.files.urls import is_url
from tokenizer_core.kernels.threads import LONG_WAIT
from tokenizer_core.reading.chunks import Chunk, plan_chunks
from tokenizer_core.reading.fields import check_fields
from tokenizer_core.reading.objects import download
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.sources import Sources, find_sources, passed_over
from tokenizer_core.reading.surveys import Spread
from tokenizer_core.runs.history import COMPARISON, kept_runs, run_folders
from tokenizer_core.runs.manifest import Cache, Manifest, SegmentedChunk
from tokenizer_core.runs.store import Store
from tokenizer_core.settings.run import Settings
from tokenizer_core.text.rules import Rules


class Inputs:
    """With `reuse`, a run starts from the words that the last one stored, if they are whole."""

    def __init__(self, settings: Settings, rules: Rules, store: Store, reuse: bool) -> None:
        self.settings, self._store = settings, store
        code = code_hash(__name__, "tokenizer_core.runs.stage_files")
        mixing = {"tokenizer_share", "repeat"}
        read = [dataset.model_dump(exclude=mixing) for dataset in settings.chosen_datasets]
        self.key = hash_json(code, rules.model_dump_json(), read) if settings.makes_words else ""
        self.stored_chunks: list[SegmentedChunk] | None = None
        self.files: list[SourceFile] = []
        self._planning: Future[list[Chunk]] | None = None
        self._chunks: list[Chunk] | None = None
        last = next(kept_runs(store.out), None) if reuse and not settings.encodes_input else None
        if last and self._fits(last.manifest.cache):
            self.stored_chunks = last.manifest.cache.chunks
            self.skipped_files = last.manifest.skipped_files
        else:
            self.files, skipped = find_inputs(settings)
            self.skipped_files = dict(skipped)

    def read_as_before(self, before: Manifest) -> None:
        """More text could sway --document auto, and new documents would fall in another split."""
        units = {"line": "line", "file": "running"}
        was = {
            (one.dataset, one.source): units.get(one.document, "")
            for one in before.inputs
            if one.read
        }
        if before.settings["document"] == "auto":
            self.files = [
                file._replace(unit=was.get((file.dataset, file.source), ""))
                if file.kind == "text" and file.reading.document == "auto"
                else file
                for file in self.files
            ]

    def _fits(self, cache: Cache) -> bool:
        whole = (self._store.is_whole(chunk.stored) for chunk in cache.chunks)
        return cache.segmenting == self.key and all(whole)

    def start_reading(self) -> None:
        """Hash the input and cut it into chunks in the background, unless a cluster is to."""
        if not (self._planning or self.settings.dask):
            self._planning = ThreadPoolExecutor(1).submit(self._plan_chunks, None)

    def chunks(self, on_cluster: Spread) -> list[Chunk]:
        self.start_reading()
        if self._chunks is None:
            planning = self._planning
            self._chunks = planning.result(LONG_WAIT) if planning else self._plan_chunks(on_cluster)
        return self._chunks

    def _plan_chunks(self, spread: Spread | None) -> list[Chunk]:
        if not self.files:
            return []
        download((file.archive or file.path for file in self.files), self._store.downloads)
        return plan_chunks(self.files, self._store.parts, self.settings.workers, spread)


def find_inputs(settings: Settings) -> Sources:
    out, datasets = settings.out.resolve(), settings.chosen_datasets
    named = [Path(name) for dataset in datasets for name in dataset.inputs if not is_url(name)]
    ours = [out]
    if any(path.resolve().is_relative_to(out) for path in named):  # It holds the user's files too.
        ours = [*run_folders(out).values(), out / COMPARISON, out / "latest", Store(out).root]
    published = own_prefixes(settings.publish) if settings.publish else []
    sources = find_sources(datasets, [*ours, *published], Store(out).downloads)
    found = {file.dataset for file in sources.files}
    # Among plain inputs, as from a shell's glob, some may be files that are passed over.
    for dataset in settings.datasets if found else datasets:
        if dataset.name not in found:
            why = passed_over(sources.skipped)
            raise TokmillError(f"there is no text to read in {dataset.inputs[0]}. {why}".strip())
    check_fields(sources.files)
    return sources
