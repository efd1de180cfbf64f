import random
from collections import Counter

import numpy as np
import polars as pl
import pytest

from tokenizer_core.counting.merging import (
    Sums,
    new_places,
    updated,
    woven,
    write_chunk_counts,
    write_frequencies,
)
from tokenizer_core.kernels.strings import Strings


def documents_of(count):
    return (count + 1) // 2


def plain_table(counters):
    return [
        (word, count, sum(documents_of(counter[word]) for counter in counters))
        for word, count in sum(counters, Counter()).most_common()
    ]


def count_files(folder, counters):
    """Named for their content, as in the store."""
    paths = [folder / f"[{hash(tuple(counter.items()))}]" for counter in counters]
    for path, counter in zip(paths, counters, strict=True):
        counts = np.array([*counter.values()], np.int64)
        write_chunk_counts(Strings.from_texts(list(counter)), counts, documents_of(counts), path)
    return paths


def ranked(folder, all_sums, rows=1000):
    paths = [folder / f"sums-{number}" for number in range(len(all_sums))]
    for sums, path in zip(all_sums, paths, strict=True):
        sums.write(path)
    totals = write_frequencies(woven(paths, rows), folder / "all")
    table = pl.read_parquet(folder / "all")
    assert totals == (len(table), table["count"].sum())
    return table.rows()


def random_counts(draw, size):
    return Counter(f"词{int(draw.paretovariate(0.25))}" for _ in range(size))


@pytest.mark.parametrize(("width", "rows"), [(256, 10**6), (256, 50), (64, 300), (8, 900)])
def test_any_ranges_give_a_counters_ranking(tmp_path, width, rows):
    draw = random.Random(0)
    counters = [random_counts(draw, size) for size in (3000, 0, 1, 2000, 4000)]
    for counter in counters[2:]:
        counter.update({"": 2, "null": 2**31 + 1})
    paths = count_files(tmp_path, counters)
    sums = [Sums(range(start, start + width), paths) for start in range(0, 256, width)]
    assert ranked(tmp_path, sums, rows) == plain_table(counters)


def test_no_words_give_an_empty_table(tmp_path):
    assert ranked(tmp_path, [Sums(range(256), count_files(tmp_path, [{}]))]) == []
    schema = {"word": pl.String, "count": pl.UInt64, "documents": pl.UInt64}
    assert pl.read_parquet(tmp_path / "all").schema == schema


def test_sums_that_are_brought_up_to_date_equal_fresh_ones(tmp_path):
    draw, lots, refused = random.Random(0), range(256), Counter()
    for _ in range(150):
        old = [random_counts(draw, draw.randrange(12)) for _ in range(5)]
        new, place = list(old), draw.randrange(5)
        change = draw.choice(["add", "append", "copy", "replace", "remove", "move"])
        if change in ("replace", "remove", "move"):
            del new[place]
        if change == "append":
            new[place] = old[place] + random_counts(draw, 5)
        elif change != "remove":
            chunk = old[place] if change in ("copy", "move") else random_counts(draw, 9)
            new.insert(place if change == "replace" else draw.randrange(6), chunk)
        before, now = count_files(tmp_path, old), count_files(tmp_path, new)
        Sums(lots, before).write(tmp_path / "earlier")
        sums = updated(tmp_path / "earlier", before, new_places(before, now), now, lots)
        refused[change] += sums is None
        if sums:
            assert ranked(tmp_path, [sums]) == plain_table(new)
    assert refused["add"] == refused["append"] == 0 < refused["remove"]
