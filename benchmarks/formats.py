"""Reading each input format, against the library's own reader on the same file."""

import json
import sys
import tarfile
import time
import zipfile
from functools import partial

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks import inputs
from benchmarks.harness import best_of, print_row, process, touch_memory
from tokenizer_core.corpus.reading import read_documents
from tokenizer_core.settings.reading import ReadingSettings

ARRAY_BYTES = 2 * 10**9
SHEET_ROWS = 50_000  # Any reader of xlsx is slow.
QUOTED_LINES = pyarrow.csv.ParseOptions(newlines_in_values=True)


def plain(frame):
    return "\n".join(frame["text"]).encode()


def packed(codec):
    def write(frame, path):
        with pa.output_stream(path, compression=codec) as stream:
            stream.write(plain(frame))

    return write, lambda path: pa.input_stream(path, compression=codec).read()


def write_chats(frame, path):
    turns = pl.struct(role=pl.lit("user"), content="text")
    chats = frame.group_by(pl.col("id") // 4, maintain_order=True).agg(messages=turns)
    chats.write_ndjson(path)


def write_sheet(frame, path):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(frame.columns)
    for number, text in frame.head(SHEET_ROWS).iter_rows():
        sheet.append([number, "".join(filter(str.isprintable, text))])
    book.save(path)


def read_sheet(path):
    return list(openpyxl.load_workbook(path, read_only=True).active.values)


def write_zip(frame, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zh.txt", plain(frame))


def write_tar(frame, path):
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(inputs.text("zh"), "zh.txt")


def read_tar(path):
    with tarfile.open(path, "r|gz") as archive:
        return [archive.extractfile(member).read() for member in archive]


def read_arrow(path):
    """With the check that makes its strings safe to use."""
    pa.ipc.open_stream(pa.OSFile(str(path))).read_all().validate(full=True)


def write_arrow(frame, path):
    table = frame.to_arrow()
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, max_chunksize=1000)  # As `save_to_disk` does.


def read_csv(path):
    return pyarrow.csv.read_csv(path, parse_options=QUOTED_LINES)


# How each is written, the library's reader, and our settings.
FORMATS = {
    "jsonl": (pl.DataFrame.write_ndjson, pyarrow.json.read_json, {}),
    "kept.jsonl": (pl.DataFrame.write_ndjson, pyarrow.json.read_json, {"keep_fields": "id"}),
    "chats.jsonl": (write_chats, pyarrow.json.read_json, {"text_field": "messages.content"}),
    "json": (pl.DataFrame.write_json, lambda path: json.loads(path.read_bytes()), {}),
    "parquet": (pl.DataFrame.write_parquet, pyarrow.parquet.read_table, {}),
    "arrow": (write_arrow, read_arrow, {}),
    "csv": (pl.DataFrame.write_csv, read_csv, {}),
    "xlsx": (write_sheet, read_sheet, {}),
    "txt.gz": (*packed("gzip"), {}),
    "txt.zst": (*packed("zstd"), {}),
    "txt.bz2": (*packed("bz2"), {}),
    "zip": (write_zip, lambda path: zipfile.ZipFile(path).read("zh.txt"), {}),
    "tar.gz": (write_tar, read_tar, {}),
}


def seconds(read, path):
    touch_memory()
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def ours(path, **settings):
    path.touch()  # So that an archive is opened afresh.
    return sum(map(len, read_documents([path], ReadingSettings(**settings))))


def write_long_array(frame, path):
    records = json.dumps(frame.to_dicts(), ensure_ascii=False, indent=2)[1:-2].encode()
    with path.open("wb") as file:
        file.write(b"[" + records)
        while file.tell() < ARRAY_BYTES:
            file.write(b"," + records)
        file.write(b"\n]")


def long_array(frame):
    path = inputs.made("long.json", partial(write_long_array, frame))
    script = (
        "import sys; from tokenizer_core.corpus.reading import read_documents;"
        "print(sum(map(len, read_documents(sys.argv[1:]))))"
    )
    measure = process(sys.executable, "-c", script, path)
    print_row("An indented JSON array", "Documents", "Time", "Peak memory", header=True)
    size, documents = f"{path.stat().st_size / 1e9:.2f} GB", f"{int(measure.output):,}"
    print_row(size, documents, f"{measure.seconds:.1f} s", f"{measure.megabytes:.0f} MB")
    path.unlink()


def run(options):
    frame = pl.DataFrame({"text": inputs.lines_of(inputs.text("zh"))}).with_row_index("id")
    print_row("zh as", "tokmill", "Its library", "Ours / theirs", header=True)
    for suffix, (write, read, settings) in FORMATS.items():
        path = inputs.made(f"zh.{suffix}", partial(write, frame))
        mine, theirs = (
            best_of(options.repeats, partial(seconds, reader, path))
            for reader in (partial(ours, **settings), read)
        )
        print_row(suffix, f"{mine:.3f} s", f"{theirs:.3f} s", f"{mine / theirs:.2f}")
    print()
    long_array(frame)
