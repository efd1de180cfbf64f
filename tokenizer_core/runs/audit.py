"""The audit of a learnt vocabulary: its rare, narrow and long tokens, and where each is from."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.counting.audit_limits import FEW_DOCUMENTS, RARE_USES
from tokenizer_core.counting.witnesses import Witnesses
from tokenizer_core.files.columns import read_columns
from tokenizer_core.files.versions import VERSIONED
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.runs.manifest import Audit, AuditedToken
from tokenizer_core.runs.stage_files import AUDIT, NEW_TOKENS, WITNESSES, places_of

_MOST_RARE_SHARE = 0.1  # A sound BPE has a few in a hundred, as steps to longer tokens.
_SUPPORTED_USES = 8  # A model with as many tokens as were used so often stays under that share.
_LEAST_DOCUMENTS = 30  # With fewer, such as a few books, it is no news that a token is from a few.
_LISTED = 12
_LONGEST_TEXT = 80


def write_audit(
    folder: Path, model: Path, chunks: Sequence[Path], encoded: Sequence[Path], documents: int
) -> Audit | None:
    """None where the model learnt no token."""
    spelling = Spelling(read_model(model / MODEL_FILE))
    ids, size = _learnt(spelling, model), len(spelling.model.tokens)
    if not len(ids):
        return None
    witnesses = Witnesses.of(size)
    for number, chunk in enumerate(encoded):
        witnesses.add_chunk(read_columns(chunk / WITNESSES), number)
    texts = [spelling.texts[i] for i in ids.tolist()]
    uses, sources, sizes = witnesses.uses[ids], witnesses.documents[ids], spelling.sizes[ids]
    tokens = [spelling.readable[i] for i in ids.tolist()]
    table = pa.table({"id": ids.astype(np.uint32), "token": tokens, "uses": uses})
    table = table.append_column("documents", [sources.astype(np.uint8)])
    places = places_of(chunks, witnesses.first[ids])
    places = places.take(pa.array(np.arange(len(ids)), mask=uses == 0))
    for name in places.column_names:
        table = table.append_column(name, places[name])
    pq.write_table(table.replace_schema_metadata(VERSIONED), folder / AUDIT, compression="lz4")

    def audited(row: int) -> AuditedToken:
        used = (at for at in np.flatnonzero(uses).tolist() if texts[row] in texts[at])
        home = row if uses[row] else next(used, row)
        (place,) = places.slice(home, 1).to_pylist()
        return AuditedToken(
            id=ids[row],
            text=tokens[row][:_LONGEST_TEXT],
            uses=uses[row],
            documents=sources[row],
            place=f"{place['source']}:{place['row']}" if uses[home] else None,
            inside=None if home == row else tokens[home][:_LONGEST_TEXT],
        )

    def listed(wanted: Array, *highest_first: Array) -> list[AuditedToken]:
        order = np.lexsort([-key for key in reversed(highest_first)])
        return list(map(audited, order[wanted[order]][:_LISTED].tolist()))

    is_rare = uses <= RARE_USES
    is_narrow = ~is_rare & (sources <= FEW_DOCUMENTS) & (documents >= _LEAST_DOCUMENTS)
    fixed = 0 if (model / NEW_TOKENS).exists() else size - len(ids)
    supported = fixed + int((uses >= _SUPPORTED_USES).sum())
    return Audit(
        tokens=len(ids),
        rare=int(is_rare.sum()),
        narrow=int(is_narrow.sum()),
        supported=supported if is_rare.mean() > _MOST_RARE_SHARE else None,
        rarest=listed(is_rare, sizes),
        narrowest=listed(is_narrow, uses * sizes / np.maximum(sources, 1)),
        longest=listed(np.ones(len(ids), bool), sizes),
    )


def _learnt(spelling: Spelling, folder: Path) -> Array:
    """Without what a model must have or was given: its alphabet, named tokens, and its base's."""
    model = spelling.model
    is_learnt = np.ones(len(model.tokens), bool)
    if (folder / NEW_TOKENS).exists():
        new = pq.ParquetFile(folder / NEW_TOKENS).read(["id"])["id"].to_numpy()
        is_learnt = np.isin(np.arange(len(is_learnt)), new)
    is_learnt[[*model.special_ids, *model.added_ids, *spelling.byte_ids]] = False
    if not model.byte_level:
        is_learnt &= np.array([len(text.decode(errors="replace")) > 1 for text in spelling.texts])
    return np.flatnonzero(is_learnt)
