"""Documents of about 4 KB, as web text comes: 25 lines each, as JSON Lines or Parquet."""

import random

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import inputs, set_aside

LINES = 25
_ROW_GROUP = 1000  # As FineWeb has.
_UNTUNED = {"manual": inputs.manual, "new": set_aside.both_for_speed}


def _batches(source, megabytes, seed):
    """Each pass over the text groups its lines anew, and gives each document a word of its own."""
    lines, draw, room = inputs.lines_of(source), random.Random(seed), megabytes * 1e6
    while room > 0:
        starts, texts = list(range(draw.randrange(LINES), len(lines) - LINES, LINES)), []
        draw.shuffle(starts)
        for start in starts:
            word = "".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=8))
            texts.append("\n".join(lines[start : start + LINES]) + f" {word}")
            if (room := room - len(texts[-1].encode())) <= 0:
                break
        yield pa.table({"text": texts})


def documents(name, megabytes, suffix="jsonl", seed=0):
    """`name` is zh or en; or manual or new, for text that nothing was tuned on."""

    def write(path):
        import polars as pl

        source = _UNTUNED[name]() if name in _UNTUNED else inputs.text(name)
        tables = _batches(source, megabytes, seed)
        if suffix == "parquet":
            with pq.ParquetWriter(path, pa.schema({"text": pa.string()})) as writer:
                for table in tables:
                    writer.write_table(table, _ROW_GROUP)
            return
        with path.open("wb") as file:
            for table in tables:
                pl.DataFrame(table).write_ndjson(file)

    return inputs.made(f"documents/{name}-{megabytes}MB-{seed}.{suffix}", write)


def gigabytes(name, count):
    return [documents(name, 1000, seed=seed) for seed in range(count)]
