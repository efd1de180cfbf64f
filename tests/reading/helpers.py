"""Saving texts in each format, and reading them back in every way."""

import csv
import io
import json
import tarfile
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import HealthCheck, settings

from tokenizer_core.corpus.reading import read_documents
from tokenizer_core.reading.chunks import plan_chunks, read_chunks
from tokenizer_core.reading.sources import find_sources
from tokenizer_core.settings.datasets import plain_datasets
from tokenizer_core.settings.reading import ReadingSettings

TEXTS = [
    "x^ starts like zlib",
    "山高水长，细水长流。",
    "NA",
    "null",
    "007",
    "text",
    "  ",
    '"Yes," she said; 5" wide',
    "a\vb\fc\x1cd\x85e\u2028f\u2029g",
    "zero\0byte 𠮷 \\n",
]
LINES = "\n".join(TEXTS) + "\n"
reusing_the_folder = settings(
    max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def as_table(texts, header=("id", "text"), **dialect):
    out = io.StringIO()
    rows = ([number, text][-len(header) :] for number, text in enumerate(texts))
    csv.writer(out, **dialect).writerows([header, *rows])
    return out.getvalue()


def as_jsonl(texts, **options):
    return "".join(json.dumps({"id": [{}], "text": text}, **options) + "\n" for text in texts)


def as_parquet(column, **options):
    out = io.BytesIO()
    pq.write_table(pa.table({"id": range(len(column)), "text": column}), out, **options)
    return out.getvalue()


def as_array(texts, **options):
    return json.dumps([{"id": [{}], "text": text} for text in texts], **options)


def as_arrow(table, new=pa.ipc.new_stream):
    out = io.BytesIO()
    with new(out, table.schema) as writer:
        writer.write_table(table, max_chunksize=3)
    return out.getvalue()


def as_xlsx(**sheets):
    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def as_zip(members, compression=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def as_tar(members, compression=""):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def files_of(path, options):
    return find_sources(plain_datasets([path], options)).files


def found_in(path, **given):
    return find_sources(plain_datasets([path], ReadingSettings(**given)))


def summary(batches):
    """Rows of (source, row, ordinal, text), the number of empty ones, and the problems."""
    rows, empty, problems = [], 0, []
    for batch in batches:
        batch.texts.validate(full=True)
        columns = batch.source.to_pylist(), batch.row, batch.ordinal, batch.texts.to_pylist()
        rows += zip(*columns, strict=True)
        for account in batch.accounts:
            empty += account.empty
            problems += account.problems
            assert account.skipped == sum(p.action == "skipped" for p in account.problems)
    return rows, empty, problems


def read(path, chunk_sizes=(16, 10**6), **given):
    """What every way of reading gives, at any chunk size, which must be the same."""
    results = []
    for size in chunk_sizes:
        options = ReadingSettings(chunk_size=size, **given)
        results.append(summary(read_documents([path], options)))
        chunks = plan_chunks(files_of(path, options), path.parent / ".scratch")
        results.append(summary(read_chunks(chunks)))
    assert results == results[:1] * len(results)
    return results[0]


def texts_of(path, **given):
    return [text for *_, text in read(path, **given)[0]]
