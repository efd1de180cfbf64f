"""Cutting one file into parts that can each be read alone, and reading a part back.

A part is a whole small file, a range of a plain one, or, where the file cannot be sought, a
file of its parsed records in the scratch folder. A large file's parts are remembered under its
content hash, so an unchanged file is only hashed.
"""

import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128, xxh3_128_hexdigest

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import write_atomically
from tokenizer_core.reading.documents import Documents, Origin, placed
from tokenizer_core.reading.files import (
    SMALL_FILE_BYTES,
    Parsed,
    in_place,
    open_file,
    parse_block,
    parsed_blocks,
    unit_of,
)
from tokenizer_core.reading.records.batch import Fault, Records, offsets_of, regrouped
from tokenizer_core.reading.records.unpacking import Unpacked
from tokenizer_core.reading.sources import SourceFile
from tokenizer_core.settings.reading import ReadingSettings

FORMAT_VERSION = 1


class Part(NamedTuple):
    """`length` bytes are stored at `offset`. They hash to `digest` and unpack to `size`."""

    file: SourceFile
    form: Literal["whole", "range", "parsed"]
    digest: str
    size: int
    length: int
    offset: int = 0
    rows_before: int = 0
    read_before: int = 0


def whole_part(file: SourceFile, settings: ReadingSettings) -> Part | None:
    """The file as one part, if it is small enough for that to be known without parsing it."""
    limit = min(settings.chunk_size, SMALL_FILE_BYTES) if file.compression else settings.chunk_size
    if file.size > limit or file.kind == "parquet":
        return None
    with open_file(file.path, 0) as opened:
        data = opened.read()
    size = 0 if file.compression else len(data)
    for unpacked in Unpacked(io.BytesIO(data), file.compression) if file.compression else ():
        if (size := size + len(unpacked)) > limit:
            return None
    return Part(file, "whole", xxh3_128_hexdigest(data), size, len(data))


def cut_file(
    file: SourceFile, settings: ReadingSettings, scratch: Path, workers: int | None
) -> tuple[list[Part], str]:
    """The file's parts, and the name in `scratch` under which they are remembered."""
    with open_file(file.path) as opened:
        before = _stamp(file)
        content = hashlib.file_digest(opened, xxh3_128)
        content.update(f"{_readers()} {file[2:4]} {settings.model_dump_json()}".encode())
        plan = scratch / f"{content.hexdigest()}.plan"
        if parts := _recalled(plan, file):
            return parts, plan.name
        opened.seek(0)
        parts = list(_cut(file, opened, settings, scratch, workers))
    # Had the file changed since it was hashed, these would be the parts of another content.
    if _stamp(file) == before:
        body = json.dumps([part[1:] for part in parts])
        write_atomically(plan, f"{_seal(body)}\n{body}".encode())
    return parts, plan.name


def stored_bytes(part: Part, scratch: Path) -> bytes:
    """The bytes that were planned, whatever has been appended since."""
    path = str(parsed_path(part, scratch)) if part.form == "parsed" else part.file.path
    with open_file(path, 0) as opened:
        data = os.pread(opened.fileno(), part.length, part.offset)
    if xxh3_128_hexdigest(data) == part.digest:
        return data
    if part.form == "parsed":
        Path(path).unlink(missing_ok=True)
        raise TokmillError(f"{path}: this copy of {part.file.source} was damaged. Run again.")
    raise TokmillError(f"{path}: changed while it was being read. Run again once it is written.")


def read_part(part: Part, settings: ReadingSettings, scratch: Path) -> Documents:
    file, data = part.file, stored_bytes(part, scratch)
    if part.form == "range":
        records = parse_block(data, file.kind, "utf-8", settings)
    else:
        records = _deserialized(data)
    origin = Origin(file, records.span, part.rows_before, part.read_before)
    return placed(records, [origin], unit_of(file, settings), settings)


def parsed_path(part: Part, scratch: Path) -> Path:
    return scratch / f"{part.digest}.records"


def _cut(
    file: SourceFile,
    opened: io.BufferedReader,
    settings: ReadingSettings,
    scratch: Path,
    workers: int | None,
) -> Iterator[Part]:
    blocks = parsed_blocks(file, opened, settings, workers)
    if file.kind not in ("text", "jsonl"):
        blocks = map(Parsed, regrouped((block.records for block in blocks), settings.chunk_size))
    for (records, block), origin, _ in in_place(file, blocks, settings):
        place = origin.rows_before, origin.read_before
        if block and block.offset is not None:
            digest, size = xxh3_128_hexdigest(block.data), len(block.data)
            yield Part(file, "range", digest, size, size, block.offset, *place)
        else:
            data = _serialized(records)
            size = int(np.ptp(offsets_of(records.texts)))
            part = Part(file, "parsed", xxh3_128_hexdigest(data), size, len(data), 0, *place)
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
    return sink.getvalue()


def _deserialized(data: bytes) -> Records:
    batch = pa.ipc.open_stream(data).read_next_batch()
    _, span, faults = json.loads(batch.schema.metadata[b"tokmill"])
    return Records(batch["text"], batch["row"].to_numpy(), span, [Fault(*f) for f in faults])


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


def _stamp(file: SourceFile) -> tuple[int, ...]:
    status = Path(file.path).stat()
    return status.st_ino, status.st_size, status.st_ctime_ns
