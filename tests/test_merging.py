import random
from collections import Counter

import polars as pl
import pytest

from tokenizer_core.counting.merging import merge_count_files, rank_count_files, write_counts


def count_files(folder, counters):
    paths = [folder / f"[{number}].parquet" for number in range(len(counters))]
    for path, counter in zip(paths, counters, strict=True):
        schema = {"word": pl.String, "count": pl.UInt64}
        write_counts(pl.DataFrame(list(counter.items()), schema, orient="row"), path)
    return paths


@pytest.mark.parametrize("partition_bytes", [10**8, 100_000, 9000])
def test_merging_matches_a_counter_flat_or_as_a_tree(tmp_path, partition_bytes):
    draw = random.Random(0)
    counters = [
        Counter(f"词{int(draw.paretovariate(0.25))}" for _ in range(size))
        for size in (3000, 0, 1, 2000, 4000)
    ]
    counters[3].update({"": 2, "null": 2**32 + 1, "词1": 2**53 + 1})
    total = sum(counters, Counter())
    paths = count_files(tmp_path, counters)
    left, right, flat, tree = (tmp_path / name for name in ("left", "right", "flat", "tree"))

    totals = rank_count_files(paths, flat, partition_bytes)
    merge_count_files(paths[:4], left, partition_bytes)
    merge_count_files(paths[4:], right, partition_bytes)
    rank_count_files([left, right], tree, partition_bytes)

    assert totals == (len(total), total.total())
    assert pl.read_parquet(left).rows() == list(sum(counters[:4], Counter()).items())
    assert pl.read_parquet(flat).rows() == pl.read_parquet(tree).rows() == total.most_common()
    assert sorted(tmp_path.iterdir()) == sorted([*paths, left, right, flat, tree])


def test_no_words_give_an_empty_table(tmp_path):
    assert rank_count_files(count_files(tmp_path, [{}]), tmp_path / "all") == (0, 0)
    assert pl.read_parquet(tmp_path / "all").schema == {"word": pl.String, "count": pl.UInt64}
