"""Documents that the previous run had and this one lacks.

Files may be edited, moved and renamed. But once `latest` has moved on, `clean` removes what may be
the only copy of a text, so a file that went or was cut down stops a run that keeps its model.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.errors import TokmillError, first_few, plural
from tokenizer_core.files.columns import read_columns
from tokenizer_core.kernels.arrays import Array, running_total
from tokenizer_core.runs.manifest import Input, Manifest, SegmentedChunk
from tokenizer_core.runs.stage_files import DOCUMENTS, accounts_of, with_text
from tokenizer_core.runs.store import Store

_MOST_LISTED = 5


class _Documents(NamedTuple):
    files: Array  # Each one's file, as an index into the run's inputs.
    hashes: Array
    sizes: Array


def refuse_losses(store: Store, before: Manifest, chunks: Sequence[SegmentedChunk]) -> None:
    old, new = with_text(before.cache.chunks), with_text(chunks)
    had, has = ({c.stored.files[DOCUMENTS].hash for c in run} for run in (old, new))
    if had <= has:
        return
    inputs = accounts_of(store, chunks)
    gone, came = _changed(store, old, before.inputs, has), _changed(store, new, inputs, had)
    assert came
    was, now = _documents_read(before.inputs), _documents_read(inputs)
    if gone is None:  # The store has lost their hashes, so only the counts can tell.
        lost = was - now
    else:
        lost, lost_bytes = _by_source(gone, came, before.inputs)
        _, new_bytes = _by_source(came, gone, inputs)
        whole_files = {account.source for account in before.inputs if account.document == "file"}
        for source, count in list(lost.items()):
            is_replaced = count > was[source] / 2 >= 2
            is_cut = source in whole_files and new_bytes[source] < lost_bytes[source] / 2
            if not (now[source] < was[source] or is_replaced or is_cut):
                del lost[source]
    if lost:
        listed = [
            f"{source} ({count:,} of {was[source]:,})" for source, count in lost.most_common()
        ]
        raise TokmillError(
            f"the input has lost {plural(lost.total(), 'document')} since the previous run: "
            f"{first_few(listed, _MOST_LISTED)}. "
            "Put the text back, and read it as that run did. If the corpus is meant to shrink, "
            "use --allow-shrinking."
        )


def _documents_read(inputs: list[Input]) -> Counter[str]:
    read = Counter[str]()
    for account in inputs:
        read[account.source] += account.read
    return read


def _changed(
    store: Store, chunks: list[SegmentedChunk], inputs: list[Input], others: set[str]
) -> _Documents | None:
    """The documents of the chunks that the other run does not have."""
    file_offsets = running_total(np.array([account.read for account in inputs]))
    parts, start = [(np.zeros(0, np.int64), np.zeros(0, np.uint64), np.zeros(0, np.int64))], 0
    for chunk in chunks:
        record, path = chunk.stored.files[DOCUMENTS], store.path(chunk.stored, DOCUMENTS)
        end = start + chunk.stored.facts["documents"]
        if record.hash not in others:
            if not record.matches(path):
                return None
            about = read_columns(path)
            files = np.searchsorted(file_offsets, np.arange(start, end), side="right") - 1
            parts.append((files, about["hash"].to_numpy(), about["bytes"].to_numpy()))
        start = end
    return _Documents(*map(np.concatenate, zip(*parts, strict=True)))


def _by_source(
    these: _Documents, those: _Documents, inputs: list[Input]
) -> tuple[Counter[str], Counter[str]]:
    """How many of these documents are not among those, and their bytes."""
    alone = ~np.isin(these.hashes, those.hashes)
    counts, sizes = (np.bincount(these.files[alone], w) for w in (None, these.sizes[alone]))
    documents, held = Counter[str](), Counter[str]()
    for file in np.flatnonzero(counts):
        documents[inputs[file].source] += int(counts[file])
        held[inputs[file].source] += int(sizes[file])
    return documents, held
