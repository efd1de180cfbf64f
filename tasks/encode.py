"""The encode stage: a chunk of input, or its stored words, to pieces of shards."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from tokenizer_core.formats.shards.layout import Stamp
from tokenizer_core.reading.chunks import Chunk, documents_before, read_in_batches
from tokenizer_core.runs.encoding_plan import Encoding, IdsFound
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import DatasetSize, Selection, datasets_in, with_text
from tokenizer_core.runs.store import Stored
from tokenizer_core.settings.run import Settings
from tokenizer_core.settings.sharding import ShardFormat
from tokenizer_core.text.rules import Rules
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner
lazy from tokenizer_core.runs.encoding import ChunkEncoder
lazy from tokenizer_core.runs.stored_model import stored_tokenizer

_LOADING = Lock()


class DocumentsFound(NamedTuple):
    documents: int


ENCODE = CachedTask("encode", "encode", IdsFound, "Turn one chunk into ids.")
WITNESS = CachedTask("train", "witness", IdsFound, "See which tokens one chunk would use.")
NUMBER = CachedTask("encode", "number", DocumentsFound, "Count a chunk's documents, to seed draws.")


class Coder(NamedTuple):
    """A stored model, whether it subsamples words, and whether it is audited."""

    model: Stored
    stamp: Stamp
    subsamples: bool
    audits: bool


def encoded_format(settings: Settings) -> ShardFormat:
    return settings.working_format if settings.is_rearranged else settings.shard_format


def encode_input(
    runner: Runner,
    chunks: Sequence[Chunk],
    read: Sequence[SegmentedChunk],
    coder: Coder,
    settings: Settings,
) -> list[Result[IdsFound]]:
    """`read` is the same chunks with their duplicates, if the run has read them already."""
    selections = [Selection.of(runner.store, chunk, settings.valid_fraction) for chunk in read]
    selections = selections or [Selection(settings.valid_fraction)] * len(chunks)
    counts = [0] * len(chunks)
    if _needs_seeds(coder, settings):
        cut = [number for number, chunk in enumerate(chunks[1:]) if chunk.continues]
        jobs = [Job(chunks[n].label, partial(_number, chunks[n]), chunks[n].key) for n in cut]
        for number, result in zip(cut, runner.run(NUMBER, jobs), strict=True):
            counts[number] = result.found.documents
    work = partial(_from_input, *_shared(runner, coder, len(chunks)))
    jobs = []
    for chunk, selection, before in zip(
        chunks, selections, documents_before(chunks, counts), strict=True
    ):
        datasets = (part.file.dataset for part in chunk.parts)
        how = _encoding(coder, settings, datasets, selection, before)
        reads = how.key, chunk.key
        jobs.append(Job(chunk.label, partial(work, how, chunk), reads, [coder.model]))
    return runner.run(ENCODE, jobs, flushes=not settings.is_rearranged)


def encode_words(
    runner: Runner, chunks: Sequence[SegmentedChunk], rules: Rules, coder: Coder, settings: Settings
) -> list[Result[IdsFound]]:
    counts = [chunk.stored.facts["documents"] for chunk in chunks]
    work = partial(_from_words, *_shared(runner, coder, len(with_text(chunks))))
    jobs = []
    for chunk, before in zip(chunks, documents_before(chunks, counts), strict=True):
        if with_text([chunk]):
            stored, datasets = chunk.stored, datasets_in(chunk.stored)
            selection = Selection.of(runner.store, chunk, settings.valid_fraction)
            how = _encoding(coder, settings, (name for name, _, _ in datasets), selection, before)
            own = partial(work, how, rules, runner.store.path(stored), datasets)
            jobs.append(Job(chunk.label, own, (how.key, datasets), [stored, coder.model]))
    if not settings.reaches("encode"):
        return runner.run(WITNESS, jobs)
    return runner.run(ENCODE, jobs, flushes=not settings.is_rearranged)


def _shared(runner: Runner, coder: Coder, jobs: int) -> tuple[Path, Stamp, int]:
    return runner.store.path(coder.model), coder.stamp, runner.threads_each(jobs)


def _needs_seeds(coder: Coder, settings: Settings) -> bool:
    return settings.enable_sampling or coder.subsamples


def _encoding(
    coder: Coder, settings: Settings, datasets: Iterable[str], selection: Selection, before: int
) -> Encoding:
    all_repeats, seeds = settings.repeats, _needs_seeds(coder, settings)
    repeats = {name: all_repeats[name] for name in datasets if name in all_repeats}
    return Encoding(
        encoded_format(settings) if settings.reaches("encode") else None,
        coder.audits,
        bool(settings.tokenizer),
        settings.end_token,
        settings.bos,
        settings.allow_special,
        selection,
        (settings.alpha, settings.nbest_size) if settings.enable_sampling else None,
        repeats,
        settings.seed if seeds or repeats else 0,
        before if seeds else None,
    )


def _encoder(model: Path, stamp: Stamp, threads: int, how: Encoding) -> ChunkEncoder:
    with _LOADING:  # So that side-by-side chunks do not each build the model's tables.
        tokenizer = stored_tokenizer(model)
        getattr(tokenizer, "encoder", None)
    return ChunkEncoder(tokenizer, stamp, how, threads)


def _from_input(
    model: Path, stamp: Stamp, threads: int, how: Encoding, chunk: Chunk, folder: Path
) -> IdsFound:
    return _encoder(model, stamp, threads, how).from_input(chunk, folder)


def _from_words(
    model: Path,
    stamp: Stamp,
    threads: int,
    how: Encoding,
    rules: Rules,
    chunk: Path,
    datasets: list[DatasetSize],
    folder: Path,
) -> IdsFound:
    return _encoder(model, stamp, threads, how).from_words(rules, chunk, datasets, folder)


def _number(chunk: Chunk, folder: Path) -> DocumentsFound:
    return DocumentsFound(sum(map(len, read_in_batches(chunk))))
