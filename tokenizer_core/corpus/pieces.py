"""Cutting one file into pieces that can each be read alone, and reading a piece back.

A piece is a whole small file, a range of a plain one, or, where the file cannot be sought, a
file of its parsed records in the scratch folder. A large file's pieces are remembered under its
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

from tokenizer_core.corpus.documents import Documents, Origin, placed
from tokenizer_core.corpus.reading import (
    SMALL_FILE_BYTES,
    Stretch,
    in_place,
    open_file,
    parse_block,
    stretches,
    unit_of,
)
from tokenizer_core.corpus.records.batch import Fault, Records, offsets_of, regrouped
from tokenizer_core.corpus.records.streams import Unpacked
from tokenizer_core.corpus.sources import SourceFile
from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.storage.atomic import write_atomically

FORMAT_VERSION = 1


class Piece(NamedTuple):
    """`length` bytes are stored at `offset`. They hash to `digest` and unpack to `size`."""

    file: SourceFile
    form: Literal["whole", "range", "parsed"]
    digest: str
    size: int
    length: int
    offset: int = 0
    rows_before: int = 0
    read_before: int = 0


def whole_piece(file: SourceFile, settings: ReadingSettings) -> Piece | None:
    """The file as one piece, if it is small enough for that to be known without parsing it."""
    limit = min(settings.chunk_size, SMALL_FILE_BYTES) if file.compression else settings.chunk_size
    if file.size > limit or file.kind == "parquet":
        return None
    with open_file(file.path, 0) as opened:
        data = opened.read()
    size = 0 if file.compression else len(data)
    for part in Unpacked(io.BytesIO(data), file.compression) if file.compression else ():
        if (size := size + len(part)) > limit:
            return None
    return Piece(file, "whole", xxh3_128_hexdigest(data), size, len(data))


def cut_file(
    file: SourceFile, settings: ReadingSettings, scratch: Path, workers: int | None
) -> tuple[list[Piece], str]:
    """The file's pieces, and the name in `scratch` under which they are remembered."""
    with open_file(file.path) as opened:
        before = _stamp(file)
        content = hashlib.file_digest(opened, xxh3_128)
        content.update(f"{_readers()} {file[2:4]} {settings.model_dump_json()}".encode())
        plan = scratch / f"{content.hexdigest()}.plan"
        if pieces := _recalled(plan, file):
            return pieces, plan.name
        opened.seek(0)
        pieces = list(_cut(file, opened, settings, scratch, workers))
    # Had the file changed since it was hashed, these would be the pieces of another content.
    if _stamp(file) == before:
        body = json.dumps([piece[1:] for piece in pieces])
        write_atomically(plan, f"{_seal(body)}\n{body}".encode())
    return pieces, plan.name


def stored_bytes(piece: Piece, scratch: Path) -> bytes:
    """The bytes that were planned, whatever has been appended since."""
    path = str(parsed_path(piece, scratch)) if piece.form == "parsed" else piece.file.path
    with open_file(path, 0) as opened:
        data = os.pread(opened.fileno(), piece.length, piece.offset)
    if xxh3_128_hexdigest(data) == piece.digest:
        return data
    if piece.form == "parsed":
        Path(path).unlink(missing_ok=True)
        raise TokmillError(f"{path}: this copy of {piece.file.source} was damaged. Run again.")
    raise TokmillError(f"{path}: changed while it was being read. Run again once it is written.")


def read_piece(piece: Piece, settings: ReadingSettings, scratch: Path) -> Documents:
    file, data = piece.file, stored_bytes(piece, scratch)
    if piece.form == "range":
        records = parse_block(data, file.kind, "utf-8", settings)
    else:
        records = _deserialized(data)
    origin = Origin(file.path, file.source, records.span, piece.rows_before, piece.read_before)
    return placed(records, [origin], unit_of(file, settings), settings)


def parsed_path(piece: Piece, scratch: Path) -> Path:
    return scratch / f"{piece.digest}.records"


def _cut(
    file: SourceFile,
    opened: io.BufferedReader,
    settings: ReadingSettings,
    scratch: Path,
    workers: int | None,
) -> Iterator[Piece]:
    parts = stretches(file, opened, settings, workers)
    if file.kind not in ("text", "jsonl"):
        parts = map(Stretch, regrouped((part.records for part in parts), settings.chunk_size))
    for (records, block), origin, _ in in_place(file, parts, settings):
        place = origin.rows_before, origin.read_before
        if block and block.offset is not None:
            digest, size = xxh3_128_hexdigest(block.data), len(block.data)
            yield Piece(file, "range", digest, size, size, block.offset, *place)
        else:
            data = _serialized(records)
            size = int(np.ptp(offsets_of(records.texts)))
            piece = Piece(file, "parsed", xxh3_128_hexdigest(data), size, len(data), 0, *place)
            write_atomically(parsed_path(piece, scratch), data)
            yield piece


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


def _recalled(plan: Path, file: SourceFile) -> list[Piece]:
    """No pieces if the plan, or any file that it names, is missing or cut short."""
    with suppress(FileNotFoundError):
        seal, _, body = plan.read_text("ascii", "replace").partition("\n")
        if seal == _seal(body):
            pieces = [Piece(file, *fields) for fields in json.loads(body)]
            parsed = (piece for piece in pieces if piece.form == "parsed")
            if all(parsed_path(p, plan.parent).stat().st_size == p.length for p in parsed):
                return pieces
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
