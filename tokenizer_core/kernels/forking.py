"""A forked child has none of its parent's threads, and polars would wait for them for ever."""

import os
import re
from contextlib import suppress
from pathlib import Path

from tokenizer_core.errors import TokmillError

_POLARS_WORKER = re.compile(rb"polars-[0-9]|async-executor")
_has_workers = _lost_workers = False


def _before_fork() -> None:
    """Only Linux lists a process's threads."""
    global _has_workers
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has ended.
            _has_workers = _has_workers or bool(_POLARS_WORKER.match(name.read_bytes()))


def _in_child() -> None:
    global _lost_workers
    _lost_workers = _has_workers


os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def refuse_if_forked() -> None:
    """Call it before work that polars spreads over its threads."""
    if _lost_workers:
        raise TokmillError(
            "this process was forked from one that had used polars, which would hang here. Start "
            "it with spawn: multiprocessing.get_context('spawn'), or a DataLoader's "
            "multiprocessing_context='spawn'."
        )
