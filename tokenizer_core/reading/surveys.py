"""The first look at the input: finding and hashing its parts, in jobs that can run anywhere."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, groupby, pairwise
from pathlib import Path
from threading import Lock
from typing import Any

from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.reading.files import SMALL_FILE_BYTES, settled
from tokenizer_core.reading.opening import SourceFile, open_file
from tokenizer_core.reading.parts import (
    PART_BYTES,
    Part,
    cut_file,
    groups_part,
    range_parts,
    whole_part,
)
from tokenizer_core.reading.ranges import cuts_between
from tokenizer_core.reading.records.streams import MOST_BYTES, TextStream
lazy from tokenizer_core.reading.records.columnar import row_groups_of

# A survey gives the parts of some chunks, in order. It is paired with the bytes that it reads.
Survey = Callable[[], list[list[Part]]]
Spread = Callable[[Sequence[partial[Any]]], Iterable[Any]]  # Calls them side by side.

_JOBS, _LEAST_JOB, _LARGEST_JOB = 32, 2**24, 2**30
_FILES_A_JOB = 4096
_LARGEST_ROW_GROUP = 2**27  # Published datasets have groups of about 100 MB.
_IN_TURN = Lock()  # For small files, a second thread costs more than it saves.


def surveyed(
    files: Sequence[SourceFile], scratch: Path, workers: int | None, spread: Spread | None
) -> Iterator[list[list[Part]]]:
    """For each file, the parts of each of its chunks."""
    surveys: list[tuple[int, Survey]] = []
    for are_large, run in groupby(files, lambda file: file.size > SMALL_FILE_BYTES):
        if are_large:
            looks = ordered_map(partial(_surveys_of, scratch, workers), list(run), workers)
            surveys += chain.from_iterable(looks)
            continue
        for some in batched(run, _FILES_A_JOB, strict=False):
            surveys.append((len(some) * SMALL_FILE_BYTES, partial(_small_files, scratch, some)))
    jobs = [partial(_in_order, batch) for batch in _in_jobs(surveys)]
    found = spread(jobs) if spread else ordered_map(lambda job: job(), jobs, workers)
    for _, of_file in groupby(chain.from_iterable(found), lambda parts: _name(parts[0].file)):
        yield _numbered(of_file)


def _name(file: SourceFile) -> tuple[str, str]:
    return file.dataset, file.source


def _in_jobs(surveys: list[tuple[int, Survey]]) -> list[list[Survey]]:
    most = min(max(sum(size for size, _ in surveys) // _JOBS, _LEAST_JOB), _LARGEST_JOB)
    batches: list[list[Survey]] = []
    held = most
    for size, survey in surveys:
        if held >= most:
            batches.append([])
            held = 0
        batches[-1].append(survey)
        held += size
    return batches


def _in_order(surveys: Iterable[Survey]) -> list[list[Part]]:
    return [parts for survey in surveys for parts in survey()]


def _small_files(scratch: Path, files: Iterable[SourceFile]) -> list[list[Part]]:
    with _IN_TURN:
        return _in_order(survey for file in files for _, survey in _surveys_of(scratch, 1, file))


def _surveys_of(scratch: Path, workers: int | None, file: SourceFile) -> list[tuple[int, Survey]]:
    surveys: list[tuple[int, Survey]] = []
    if not (file.compression or file.archive):
        if file.kind in ("text", "jsonl") and file.size > min(file.reading.chunk_size, PART_BYTES):
            surveys = _by_ranges(file)
        # Otherwise damage costs the rest of the file, which only a reader from its start can tell.
        elif file.kind == "parquet" and file.reading.on_error == "stop":
            surveys = _by_row_groups(file)
    return surveys or [(file.size, partial(_from_its_start, file, scratch, workers))]


def _by_ranges(file: SourceFile) -> list[tuple[int, Survey]]:
    with open_file(file) as opened:
        file = settled(file, opened)
        if file.unit in ("running", "file") or not TextStream(opened, file).is_verbatim:
            return []
        size = opened.seek(0, 2)
        ranges = list(
            pairwise(cuts_between(opened, 0, size, file.reading.chunk_size_at, file.unit))
        )
    if any(stop - start > MOST_BYTES for start, stop in ranges):
        return []  # The reader names the document that is too large.
    return [(stop - start, partial(_range, file, start, stop)) for start, stop in ranges]


def _range(file: SourceFile, start: int, stop: int) -> list[list[Part]]:
    return [range_parts(file, start, stop)]


def _by_row_groups(file: SourceFile) -> list[tuple[int, Survey]]:
    settings = file.reading
    most = settings.chunk_size if settings.changed("chunk_size") else _LARGEST_ROW_GROUP
    with open_file(file) as opened:
        file = settled(file, opened)
        runs = row_groups_of(opened, file, most)
    return [(groups.size, partial(_row_groups, file, groups)) for groups in runs]


def _row_groups(file: SourceFile, groups: Any) -> list[list[Part]]:
    return [[groups_part(file, groups)]]


def _from_its_start(file: SourceFile, scratch: Path, workers: int | None) -> list[list[Part]]:
    whole = whole_part(file)
    return [[whole]] if whole else [[part] for part in cut_file(file, scratch, workers)]


def _numbered(chunks: Iterable[list[Part]]) -> list[list[Part]]:
    numbered, rows = [], 0
    for parts in chunks:
        numbered.append(parts)
        for place, part in enumerate(parts):
            parts[place] = part._replace(rows_before=rows) if rows else part
            rows += part.span
    return numbered
