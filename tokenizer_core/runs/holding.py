"""Finished runs, and how a reader keeps one from being cleaned away."""

from pathlib import Path

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.locks import Lock

MANIFEST = "manifest.json"


def find_run(folder: Path) -> Path:
    """The run that an output folder, its `latest` or a run folder means, with links resolved."""
    for candidate in (folder / "latest", folder):
        if (candidate / MANIFEST).is_file():
            return candidate.resolve()
    raise TokmillError(f"{folder}: no finished run here. Make one with `tokmill run`.")


def hold_run(run_folder: Path) -> Lock:
    """Keep `tokmill clean` off a run while the result lives, or until its `with` block ends."""
    try:
        lock = Lock(run_folder / MANIFEST, shared=True)
        (run_folder / MANIFEST).stat()  # A clean may have held the lock first.
    except FileNotFoundError:
        raise TokmillError(f"{run_folder}: no finished run here. Was it cleaned away?") from None
    return lock
