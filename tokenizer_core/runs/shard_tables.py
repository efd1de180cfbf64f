"""All of some shards at once: their ids in bounded parts, and where each document came from."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tokenizer_core.algorithms.encoding.encoded import Encoded
from tokenizer_core.formats.shards.binary import BinaryShard, side_table
from tokenizer_core.formats.shards.layout import damaged
from tokenizer_core.formats.shards.parquet import opened
from tokenizer_core.kernels.strings import batch_ranges
from tokenizer_core.runs.shards import Shards

_IDS_AT_ONCE = 1 << 22


def ids_in(shards: Shards) -> Iterator[Encoded]:
    for part in shards.parts:
        ids, ends = part.load()
        offsets = np.concatenate([[0], ends])
        if offsets[-1] != len(ids) or (np.diff(offsets) < 0).any():
            raise damaged(part.path, "its index does not match its ids")
        for first, last in batch_ranges(offsets, _IDS_AT_ONCE):
            some = np.asarray(ids[offsets[first] : offsets[last]]).astype(np.uint32)
            if some.max(initial=0) >= shards.vocab_size:
                raise damaged(part.path, "it has an id beyond its vocabulary")
            yield Encoded(some, offsets[first : last + 1] - offsets[first])


def places_in(shards: Shards) -> pa.Table:
    tables = []
    for part in {part.path: part for part in shards.parts}.values():  # A file has many parts.
        part.info(0)  # Refuses shards that do not say.
        with opened(side_table(part.path) if isinstance(part, BinaryShard) else part.path) as file:
            tables.append(file.read([name for name in file.schema_arrow.names if name != "ids"]))
    places = pa.concat_tables(tables)
    if len(places) != len(shards):
        raise damaged(shards.folder, "its tables do not have a row for each document")
    return places
