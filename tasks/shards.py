"""From the chunks' pieces to a run's shards: linked as they are, or shuffled, joined and cut."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby, zip_longest
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from tokenizer_core.files.atomic import remove
from tokenizer_core.files.digests import hash_json
from tokenizer_core.formats.shards import shuffling
from tokenizer_core.formats.shards.binary import SUFFIXES, BinaryFormat, shard_stem, write_catalogue
from tokenizer_core.formats.shards.layout import ShardSize, Split, Stamp
from tokenizer_core.formats.shards.packing import (
    Piece,
    Span,
    cut_to_size,
    joined_if_small,
    write_shards,
)
from tokenizer_core.runs.encoding_plan import IdsFound, StoredPiece
from tokenizer_core.runs.stage_files import path_in_run
from tokenizer_core.runs.store import Stored
from tokenizer_core.settings.run import Settings
from tokenizer_core.settings.sharding import ShardFormat
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.encode import encoded_format
from tokmill.tasks.runner import Runner

_LEAST_IDS = 2**20  # Or a sixteenth of the chunk size, which is about a quarter of its ids.


class PiecesFound(NamedTuple):
    pieces: Sequence[StoredPiece] = ()


PACK = CachedTask("encode", "pack", PiecesFound, "Join or cut some pieces into shards.")
GATHER = CachedTask("encode", "gather", PiecesFound, "Write one range of a shuffle as a shard.")


class ShardFile(NamedTuple):
    name: str  # In the run.
    stored: Stored
    file: str
    rows: int | None = None


class _Held(NamedTuple):
    piece: Piece
    stored: Stored


def lay_out(
    runner: Runner, encoded: Sequence[Result[IdsFound]], stamp: Stamp, settings: Settings
) -> list[ShardFile]:
    kind, files = settings.shard_format, []
    sizes: dict[Split, list[ShardSize]] = {"train": [], "valid": []}
    digits = 6 if encoded_format(settings) == "parquet" else 5
    for split, held in _by_split(runner, encoded, encoded_format(settings)).items():
        if held and settings.shuffle:
            held = _shuffled(runner, held, stamp, settings)
        for number, (piece, stored) in enumerate(_packed(runner, held, stamp, settings)):
            stem = path_in_run(shard_stem(kind, split, number, digits), kind)
            rows = piece.documents if kind == "parquet" else None
            files += [
                ShardFile(stem + s, stored, piece.stem.name + s, rows) for s in SUFFIXES[kind]
            ]
            sizes[split].append(ShardSize(documents=piece.documents, ids=piece.ids))
    if kind != "parquet":
        stored = runner.store.make(hash_json("catalogue"), partial(_catalogue, kind, stamp, sizes))
        runner.used.append(stored)
        files += [ShardFile(path_in_run(name, kind), stored, name) for name in stored.files]
    return files


def _held(runner: Runner, stored: Stored, piece: StoredPiece, kind: ShardFormat) -> _Held:
    stem, documents, ids = piece
    return _Held(Piece(runner.store.path(stored, stem), kind, documents, ids), stored)


def _by_split(
    runner: Runner, encoded: Sequence[Result[IdsFound]], kind: ShardFormat
) -> dict[Split, list[_Held]]:
    """A repeated dataset comes again after the whole corpus, so that no copies lie side by side."""

    def held(pieces: Sequence[StoredPiece | None]) -> list[_Held]:
        pairs = zip(encoded, pieces, strict=True)
        return [_held(runner, result.stored, piece, kind) for result, piece in pairs if piece]

    passes = zip_longest(*(result.found.passes for result in encoded))
    return {
        "train": [one for pieces in passes for one in held(pieces)],
        "valid": held([result.found.valid for result in encoded]),
    }


def _shuffled(runner: Runner, held: list[_Held], stamp: Stamp, settings: Settings) -> list[_Held]:
    """Scattered ids are not cached: they would double the disk, and any new text changes all."""
    pieces, after = [one.piece for one in held], [one.stored for one in held]
    is_last = not settings.shard_size
    kind = settings.shard_format if is_last else settings.working_format
    folder, groups = runner.store.scratch / uuid4().hex, list(shuffling.scatter_groups(pieces))
    scattered = [folder / str(number) for number in range(len(groups))]
    scatters = [
        partial(shuffling.scatter, group, first, settings.seed, stamp, target)
        for (group, first), target in zip(groups, scattered, strict=True)
    ]
    count = shuffling.range_count(pieces)
    reads = hash_json([piece.stem.name for piece in pieces]), settings.seed, kind, count
    work = partial(_gather, scattered, count, kind, stamp)
    jobs = [Job(f"{n + 1} of {count}", partial(work, n), (reads, n), after) for n in range(count)]
    try:
        prepare = partial(runner.spread, "scatter", scatters)
        results = runner.run(GATHER, jobs, flushes=is_last, before_computing=prepare)
    finally:
        remove(folder)
    return [_held(runner, r.stored, piece, kind) for r in results for piece in r.found.pieces]


def _packed(runner: Runner, held: list[_Held], stamp: Stamp, settings: Settings) -> list[_Held]:
    kind, pieces = settings.shard_format, [one.piece for one in held]
    if settings.shard_size or kind == "nanogpt":
        with runner.stage("encode"):
            shards = cut_to_size(pieces, settings.shard_size or 2**62, stamp)
    elif kind == "parquet" or settings.shuffle:
        return held
    else:
        shards = joined_if_small(pieces, min(_LEAST_IDS, settings.chunk_size // 16))

    def job(some: list[list[Span]]) -> Job | None:
        first, last = some[0][0].piece, some[-1][-1].piece
        if some == [[(first, 0, pieces[first].documents)]] and pieces[first].format == kind:
            return None
        own = [[span._replace(piece=span.piece - first) for span in spans] for spans in some]
        used, stored = pieces[first : last + 1], [one.stored for one in held[first : last + 1]]
        reads = own, [piece.stem.name for piece in used], kind
        return Job(f"from piece {first + 1}", partial(_pack, own, used, kind, stamp), reads, stored)

    # Shards that start in one piece share a job, so that small ones do not each cost a task.
    jobs = {first: job(list(some)) for first, some in groupby(shards, lambda s: s[0].piece)}
    made = iter(runner.run(PACK, list(filter(None, jobs.values())), flushes=True))
    packed = []
    for first, needed in jobs.items():
        if needed:
            result = next(made)
            packed += [_held(runner, result.stored, piece, kind) for piece in result.found.pieces]
        else:
            packed.append(held[first])
    return packed


def _found(pieces: Sequence[Piece | None]) -> PiecesFound:
    return PiecesFound([(p.stem.name, p.documents, p.ids) for p in pieces if p])


def _pack(
    shards: list[list[Span]], pieces: list[Piece], kind: ShardFormat, stamp: Stamp, folder: Path
) -> PiecesFound:
    return _found(write_shards(shards, pieces, kind, stamp, folder))


def _gather(
    scattered: list[Path], count: int, kind: ShardFormat, stamp: Stamp, number: int, folder: Path
) -> PiecesFound:
    return _found([shuffling.gather(scattered, number, count, kind, stamp, folder / "0")])


def _catalogue(
    kind: BinaryFormat, stamp: Stamp, sizes: dict[Split, list[ShardSize]], folder: Path
) -> PiecesFound:
    write_catalogue(folder, kind, stamp, sizes["train"], sizes["valid"])
    return PiecesFound()
