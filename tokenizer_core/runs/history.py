"""The runs that an output folder keeps, and freeing those that nobody needs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import remove
from tokenizer_core.files.digests import hash_json
from tokenizer_core.files.locks import try_lock
from tokenizer_core.runs.holding import MANIFEST
from tokenizer_core.runs.manifest import Manifest, read_manifest
from tokenizer_core.runs.store import Store

REPORT = "report.html"
_RUN_NAME = re.compile(r"([0-9]{4,})-[0-9]{8}-[0-9]{6}")
_STORED_NAME = re.compile(r"\.?[0-9a-f]{32}(\.(json|plan|records|partial))?")


class RunOnDisk(NamedTuple):
    folder: Path
    manifest: Manifest


class Cleaned(NamedTuple):
    removed: int
    kept: int
    still_open: int
    freed_bytes: int


def run_folders(out: Path) -> dict[int, Path]:
    """By number, newest first. A clock can go back, so the date in a name is only for people."""
    named = ((_RUN_NAME.fullmatch(path.name), path) for path in (out / "runs").glob("*"))
    return dict(sorted(((int(name[1]), path) for name, path in named if name), reverse=True))


def kept_runs(out: Path) -> Iterator[RunOnDisk]:
    """Newest first, without those whose manifest cannot be read."""
    for folder in run_folders(out).values():
        with suppress(TokmillError):
            yield RunOnDisk(folder, read_manifest(folder))


def figures_path(store: Store, manifest: Manifest) -> Path:
    """Runs with the same outputs share their report's figures."""
    key = hash_json({name: file.hash for name, file in manifest.files.items()})
    return store.figures / f"{key}.json"


def clean(out: Path, keep: int) -> Cleaned:
    """Keep `latest`, open runs, the newest whole runs, and others among the `keep` newest."""
    store = Store(out)
    if not store.root.is_dir():
        raise TokmillError(f"{out}: not an output folder of tokmill.")
    with store.lock():
        before, latest = _disk_use(store), (out / "latest").resolve()
        removed = still_open = whole = partial = 0
        needed: list[Manifest] = []
        for folder, manifest in kept_runs(out):
            whole, partial = whole + manifest.complete, partial + (not manifest.complete)
            place = whole if manifest.complete else whole + partial
            if place <= keep or folder.resolve() == latest:
                needed.append(manifest)
            elif lock := try_lock(folder / MANIFEST):
                with lock:
                    _remove_run(folder, manifest)
                removed += 1
            else:
                needed.append(manifest)
                still_open += 1
        _remove_unused(store, needed)
        return Cleaned(removed, len(needed), still_open, before - _disk_use(store))


def _remove_run(folder: Path, manifest: Manifest) -> None:
    """Only what tokmill wrote, the manifest last: a clean that is killed can then be finished."""
    paths = [folder / name for name in (*manifest.files, REPORT, MANIFEST)]
    for path in paths:
        path.unlink(missing_ok=True)
    for parent in sorted({path.parent for path in paths}, reverse=True):
        with suppress(OSError):
            parent.rmdir()


def _remove_unused(store: Store, needed: list[Manifest]) -> None:
    """The input's parts stay: each run prunes them, and the next one starts from them."""
    used = {figures_path(store, manifest) for manifest in needed}
    for manifest in needed:
        for key, name in manifest.cache.folders.items():
            used |= {store.results / key, store.objects / name}
    of_comparisons = store.held_out_parts, store.gold_parts
    for folder in store.results, store.objects, store.figures, *of_comparisons:
        for path in list(folder.glob("*")):
            if _STORED_NAME.fullmatch(path.name) and path not in used:
                remove(path)
    for folder in of_comparisons:
        with suppress(OSError):
            folder.rmdir()


def _disk_use(store: Store) -> int:
    folders = [store.root, *run_folders(store.out).values()]
    files = (path.lstat() for folder in folders for path in folder.rglob("*") if path.is_file())
    return sum({status.st_ino: status.st_size for status in files}.values())
