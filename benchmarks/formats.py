"""Reading each input format, against the library's own reader on the same file."""

import time

import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks import inputs
from benchmarks.harness import best_of, print_row, touch_memory
from tokenizer_core.corpus.reading import read_documents


def packed(codec):
    def write(frame, path):
        with pa.output_stream(path, compression=codec) as stream:
            stream.write("\n".join(frame["text"]).encode())

    return write, lambda path: pa.input_stream(path, compression=codec).read()


FORMATS = {
    "jsonl": (pl.DataFrame.write_ndjson, pyarrow.json.read_json),
    "parquet": (pl.DataFrame.write_parquet, pyarrow.parquet.read_table),
    "csv": (
        pl.DataFrame.write_csv,
        lambda path: pyarrow.csv.read_csv(path, parse_options=QUOTED_LINES),
    ),
    "txt.gz": packed("gzip"),
    "txt.zst": packed("zstd"),
    "txt.bz2": packed("bz2"),
}
QUOTED_LINES = pyarrow.csv.ParseOptions(newlines_in_values=True)


def seconds(read, path):
    touch_memory()
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def ours(path):
    return sum(map(len, read_documents([path])))


def run(options):
    frame = pl.DataFrame({"text": inputs.lines_of(inputs.text("zh"))}).with_row_index("id")
    print_row("zh as", "tokmill", "pyarrow", "Ours / theirs", header=True)
    for suffix, (write, read) in FORMATS.items():
        path = inputs.made(f"zh.{suffix}", lambda draft, write=write: write(frame, draft))
        mine, theirs = (
            best_of(options.repeats, lambda f=f, p=path: seconds(f, p)) for f in (ours, read)
        )
        print_row(suffix, f"{mine:.3f} s", f"{theirs:.3f} s", f"{mine / theirs:.2f}")
