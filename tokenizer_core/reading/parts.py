"""The parts of a file that can each be read alone: hashing them, and reading them back.

A part is a whole small file, a range of a plain one, some row groups of a Parquet file or, where
the file cannot be sought, a file of its parsed records in the scratch folder. Those are remembered
under the file's content hash, so an unchanged file is only hashed.
"""

from __future__ import annotations  # Or a NamedTuple's fields would load the lazy imports.

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128, xxh3_128_hexdigest

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import write_atomically
from tokenizer_core.reading.documents import Documents
from tokenizer_core.reading.files import (
    SMALL_FILE_BYTES,
    Parsed,
    in_place,
    parse_block,
    parsed_blocks,
    settled,
    settled_by_bytes,
)
from tokenizer_core.reading.opening import (
    READ_OUT_OF_ORDER,
    SourceFile,
    open_file,
    open_path,
    stamp,
)
from tokenizer_core.reading.ranges import cuts_between, line_ends_in
from tokenizer_core.reading.records.batch import Fault, Records, offsets_of, regrouped
from tokenizer_core.reading.unpacking import Unpacked
lazy from tokenizer_core.reading.records.columnar import RowGroups, columnar_parsings

FORMAT_VERSION = 1
PART_BYTES = 2**22  # So much of a range is parsed at a time, to stay in the processor's caches.


class Part(NamedTuple):
    """`length` bytes are stored at `offset`. They hash to `digest` and unpack to `size`."""

    file: SourceFile
    form: Literal["whole", "range", "groups", "parsed"]
    digest: str
    size: int
    length: int
    offset: int = 0
    span: int = 0  # The rows that it puts before the file's next part.
    rows_before: int = 0
    groups: RowGroups | None = None
    plan: str = ""  # The name under which the scratch folder remembers it.


def rules_of(file: SourceFile) -> str:
    """The settings that decide a file's documents."""
    kept = [(field.name, str(field.type)) for field in file.kept or ()]
    return f"{file.reading.model_dump_json(exclude={'chunk_size'})}{kept!a}"


def whole_part(file: SourceFile) -> Part | None:
    """The file as one part, if it is small enough for that to be known without parsing it."""
    limit = file.reading.chunk_size
    if file.compression or file.archive:
        limit = min(limit, SMALL_FILE_BYTES)
    if file.size > limit or file.kind in READ_OUT_OF_ORDER:
        return None
    with open_file(file, 0) as opened:
        data = opened.read()
    size = 0 if file.compression else len(data)
    for unpacked in Unpacked(io.BytesIO(data), file.compression) if file.compression else ():
        if (size := size + len(unpacked)) > limit:
            return None
    return Part(settled_by_bytes(file, data), "whole", xxh3_128_hexdigest(data), size, len(data))


def range_parts(file: SourceFile, start: int, stop: int) -> list[Part]:
    parts = []
    with open_file(file) as opened:
        for low, high in pairwise(
            cuts_between(opened, start, stop, lambda _: PART_BYTES, file.unit)
        ):
            opened.seek(low)
            if len(data := opened.read(size := high - low)) < size:
                raise _changed(file)
            digest = xxh3_128_hexdigest(data)
            parts.append(Part(file, "range", digest, size, size, low, line_ends_in(data)))
    return parts


def groups_part(file: SourceFile, groups: RowGroups) -> Part:
    digest = xxh3_128(groups.layout.encode())
    with open_file(file) as opened:
        for offset, length in groups.extents:
            opened.seek(min(max(offset, 0), file.size))
            digest.update(opened.read(min(max(length, 0), file.size)))
    return Part(file, "groups", digest.hexdigest(), groups.size, 0, 0, groups.rows, groups=groups)


def _changed(file: SourceFile) -> TokmillError:
    return TokmillError(
        f"{file.path}: changed while it was being read. Run again once it is written."
    )


def cut_file(file: SourceFile, scratch: Path, workers: int | None) -> list[Part]:
    """For a file that must be read from its start."""
    before = stamp(file.archive or file.path)
    with open_file(file) as opened:
        file = settled(file, opened)
        content = hashlib.file_digest(opened, xxh3_128)
        manner = file.kind, file.compression, file.unit, not file.archive
        content.update(f"{_readers()} {manner} {rules_of(file)} {file.reading.chunk_size}".encode())
        plan = scratch / f"{content.hexdigest()}.plan"
        if parts := _recalled(plan, file):
            return parts
        opened.seek(0)
        parts = [part._replace(plan=plan.name) for part in _cut(file, opened, scratch, workers)]
    # Had the file changed since it was hashed, these would be the parts of another content.
    if stamp(file.archive or file.path) == before:
        body = json.dumps([part[1:] for part in parts])
        write_atomically(plan, f"{_seal(body)}\n{body}".encode())
    return parts


def stored_bytes(part: Part, scratch: Path) -> bytes:
    """The bytes that were planned, whatever has been appended since."""
    path = str(parsed_path(part, scratch)) if part.form == "parsed" else part.file.path
    with open_path(path) if part.form == "parsed" else open_file(part.file) as opened:
        opened.seek(part.offset)
        data = opened.read(part.length)
    if xxh3_128_hexdigest(data) == part.digest:
        return data
    if part.form == "parsed":
        Path(path).unlink(missing_ok=True)
        raise TokmillError(f"{path}: this copy of {part.file.source} was damaged. Run again.")
    raise _changed(part.file)


def read_part(part: Part, scratch: Path, read_before: int) -> Iterator[Documents]:
    """`read_before` is the ordinal of its first document."""
    blocks = map(Parsed, _records_of(part, scratch))
    return (found for *_, found in in_place(part.file, blocks, part.rows_before, read_before))


def _records_of(part: Part, scratch: Path) -> Iterator[Records]:
    file = part.file
    if part.groups is None:
        data = stored_bytes(part, scratch)
        yield parse_block(data, file, "utf-8") if part.form == "range" else _deserialized(data)
        return
    before = stamp(file.path)
    if groups_part(file, part.groups).digest != part.digest:
        raise _changed(file)
    with open_file(file) as opened:
        yield from (one.parse() for one in columnar_parsings(opened, file, part.groups.numbers))
    if stamp(file.path) != before:
        raise _changed(file)


def parsed_path(part: Part, scratch: Path) -> Path:
    return scratch / f"{part.digest}.records"


def _cut(
    file: SourceFile, opened: io.BufferedReader, scratch: Path, workers: int | None
) -> Iterator[Part]:
    blocks = parsed_blocks(file, opened, workers)
    if file.kind not in ("text", "jsonl"):
        batches = (block.records for block in blocks)
        blocks = map(Parsed, regrouped(batches, file.reading.chunk_size))
    for (records, block), *_ in in_place(file, blocks):
        if block and block.offset is not None:
            digest, size = xxh3_128_hexdigest(block.data), len(block.data)
            yield Part(file, "range", digest, size, size, block.offset, records.span)
        else:
            data = _serialized(records)
            size = int(np.ptp(offsets_of(records.texts)))
            part = Part(file, "parsed", xxh3_128_hexdigest(data), size, len(data), 0, records.span)
            write_atomically(parsed_path(part, scratch), data)
            yield part


def _serialized(records: Records) -> pa.Buffer:
    # Copied, since a slice would be written with some of its neighbours' bytes as padding.
    columns = {"text": pa.concat_arrays([records.texts]), "row": records.rows}
    rest = json.dumps([FORMAT_VERSION, records.span, records.faults])
    batch = pa.record_batch(columns, metadata={"tokmill": rest})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    if records.kept is not None:
        with pa.ipc.new_stream(sink, records.kept.schema) as writer:
            writer.write_table(records.kept.take(np.arange(records.span)))
    return sink.getvalue()


def _deserialized(data: bytes) -> Records:
    source = pa.BufferReader(data)
    (batch,) = pa.ipc.open_stream(source)
    kept = pa.ipc.open_stream(source).read_all() if source.tell() < len(data) else None
    _, span, faults = json.loads(batch.schema.metadata[b"tokmill"])
    return Records(batch["text"], batch["row"].to_numpy(), span, [Fault(*f) for f in faults], kept)


def _recalled(plan: Path, file: SourceFile) -> list[Part]:
    """No parts if the plan, or any file that it names, is missing or cut short."""
    with suppress(FileNotFoundError):
        seal, _, body = plan.read_text("ascii", "replace").partition("\n")
        if seal == _seal(body):
            parts = [Part(file, *fields) for fields in json.loads(body)]
            parsed = (part for part in parts if part.form == "parsed")
            if all(parsed_path(p, plan.parent).stat().st_size == p.length for p in parsed):
                return parts
    return []


def _seal(body: str) -> str:
    return f"{FORMAT_VERSION} {xxh3_128_hexdigest(body.encode())}"


@cache
def _readers() -> str:
    """A hash of the code that reads, so that no plan outlives the rules that made it."""
    here = Path(__file__).parent
    code = sorted(chain(here.glob("*.py"), here.glob("records/*.py")))
    return xxh3_128_hexdigest(b"".join(path.read_bytes() for path in code))
