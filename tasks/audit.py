"""The audit: what each chunk saw of the model's tokens, put together."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tokenizer_core.runs.encoding_plan import IdsFound
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import with_text
from tokenizer_core.runs.store import Stored
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner
lazy from tokenizer_core.runs.audit import write_audit


class AuditFound(NamedTuple):
    audit: dict[str, Any] | None


AUDIT_TOKENS = CachedTask("train", "audit", AuditFound, "Find rare, narrow and long tokens.")


def audit(
    runner: Runner,
    model: Stored,
    chunks: Sequence[SegmentedChunk],
    encoded: Sequence[Result[IdsFound]],
) -> Result[AuditFound]:
    read = [chunk.stored for chunk in with_text(chunks)]
    seen = [result.stored for result in encoded if result.found.documents]
    store, documents = runner.store, sum(one.facts["documents"] for one in read)
    work = partial(_audit, store.path(model), store.paths(read), store.paths(seen), documents)
    return runner.run_one(AUDIT_TOKENS, Job("tokens", work, None, [model, *seen, *read]))


def _audit(
    model: Path, chunks: list[Path], encoded: list[Path], documents: int, folder: Path
) -> AuditFound:
    found = write_audit(folder, model, chunks, encoded, documents)
    return AuditFound(found.model_dump() if found else None)
