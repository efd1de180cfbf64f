"""What the report says of a run's words. It reads a bounded part of the frequency table."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenizer_core.kernels.arrays import Array
from tokenizer_core.reporting import plots

MOST_RANKS = 2_000_000
_POINTS = 160
_MILESTONES = (0.5, 0.9, 0.99)


def word_figures(frequencies: Path, total: int) -> dict[str, Any] | None:
    """`total` is the sum of all the table's counts."""
    with pa.OSFile(str(frequencies)) as source:
        file = pq.ParquetFile(source, pre_buffer=False)
        distinct = file.metadata.num_rows
        if not distinct:
            return None
        counts: Array = next(file.iter_batches(MOST_RANKS, columns=["count"]))[0].to_numpy()
    shares = np.cumsum(counts) / total
    ranks = sorted(set(np.geomspace(1, len(counts), _POINTS).round().astype(int).tolist()))
    needed = np.searchsorted(shares, _MILESTONES).tolist()
    return {
        "total": total,
        "distinct": distinct,
        "plotted": len(counts),
        "milestones": [
            (share, last + 1)
            for share, last in zip(_MILESTONES, needed, strict=True)
            if last < len(counts)
        ],
        "rank_frequency": plots.rank_frequency([(r, int(counts[r - 1])) for r in ranks]),
        "coverage": plots.coverage([(r, float(shares[r - 1])) for r in ranks]),
    }
