"""Keeps a run's peak memory near that of its largest stage.

Left alone, each allocator and each thread hoards what it has freed, and the peaks add up.
"""

import ctypes
import os

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def share_freed_memory() -> None:
    """For a process of tokmill's own, before it imports pyarrow."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if _IS_GLIBC:
        arenas = (os.cpu_count() or 1) // 4 or 1
        _LIBC.mallopt(_M_ARENA_MAX, int(os.environ.setdefault("MALLOC_ARENA_MAX", str(arenas))))
        # Within a stage, each chunk reuses the pages of the one before.
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 2**29)
        _LIBC.mallopt(_M_MMAP_MAX, 0)


def release_freed_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
