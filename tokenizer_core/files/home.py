"""Paths that start with ~. No shell has seen those of a Python call or a config file."""

import os
from pathlib import Path


def with_home(path: str | os.PathLike[str]) -> Path:
    # `Path.expanduser` raises an error for a name such as ~draft.txt, which is no user's.
    return Path(os.path.expanduser(path))  # noqa: PTH111
