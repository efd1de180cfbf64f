"""How the model does on text that the previous run did not have."""

from collections.abc import Sequence

import numpy as np

from tokenizer_core.files.columns import read_columns
from tokenizer_core.runs.manifest import Compression, Counts, Drift
from tokenizer_core.runs.stage_files import DOCUMENTS, USAGE, document_hashes
from tokenizer_core.runs.store import Store, Stored


def measure_drift(
    store: Store,
    before: Sequence[Stored],
    chunks: Sequence[Stored],
    encoded: Sequence[Stored],
    counts: Counts,
) -> Drift | None:
    """Reads only the chunks that came or went. None unless there is both old text and new."""
    had, has = ({c.files[DOCUMENTS].hash for c in run} for run in (before, chunks))
    gone = [chunk for chunk in before if chunk.files[DOCUMENTS].hash not in has]
    paths = [(chunk.files[DOCUMENTS], store.path(chunk, DOCUMENTS)) for chunk in gone]
    hashes = [document_hashes(path.parent) for file, path in paths if file.matches(path)]
    # The last entry is above every hash that is looked up, so a search never runs off the end.
    known = np.sort(np.concatenate([*hashes, np.array([2**64 - 1], np.uint64)]))

    new = np.zeros(len(Compression.model_fields), np.int64)  # Summed in the order of those fields.
    for chunk, ids in zip(chunks, encoded, strict=True):
        if chunk.files[DOCUMENTS].hash not in had:
            about = read_columns(store.path(chunk, DOCUMENTS))
            usage = read_columns(store.path(ids, USAGE))
            seen = about["hash"].to_numpy()
            is_new = known[np.searchsorted(known, seen)] != seen
            columns = about["bytes"], usage["tokens"], usage["unknown"]
            new += [is_new.sum(), *(column.to_numpy()[is_new].sum() for column in columns)]
    # Dropped words count as tokens, as they do in each document's usage.
    tokens = counts.tokens + counts.dropped
    unknown = sum(ids.facts["unknown_words"] for ids in encoded)
    everything = np.array([counts.documents, counts.bytes, tokens, unknown])
    drift = Drift(old=_compression(everything - new), new=_compression(new))
    return drift if drift.old.documents and drift.new.documents else None


def _compression(sums: np.ndarray) -> Compression:
    return Compression(**dict(zip(Compression.model_fields, sums.tolist(), strict=True)))
