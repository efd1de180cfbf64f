"""The runs that an output folder keeps, and freeing those that nobody needs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import atomic_path, remove
from tokenizer_core.files.digests import hash_json
from tokenizer_core.files.locks import try_lock
from tokenizer_core.runs.holding import MANIFEST
from tokenizer_core.runs.manifest import Manifest, read_manifest
from tokenizer_core.runs.store import Store

REPORT = "report.html"
DATA_PATHS = {"train": "data-path.txt", "valid": "valid-data-path.txt"}
COMPARISON = "runs/compare"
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


class Memory(NamedTuple):
    """What an output folder holds for the next run."""

    published: RunOnDisk | None = None  # The newest whole run.
    standing: RunOnDisk | None = None  # Its model, split, shards and documents are to be kept.
    damage: str | None = None  # Why a run that may be one of those cannot be read.


def remember(out: Path) -> Memory:
    """It goes by `latest`, so that a user can point that back; without it, by the newest run.

    A run that stopped after `train` is a trial, unless it had --keep-model or there is no other.
    """
    trial = promoted = None
    linked = (out / "latest").resolve()
    for folder in run_folders(out).values():
        try:
            run = RunOnDisk(folder, read_manifest(folder))
        except TokmillError as error:
            is_cleaned = not (folder / MANIFEST).exists() and not (folder / "model").is_dir()
            if is_cleaned or (linked.is_dir() and folder.resolve() != linked):
                continue
            return Memory(damage=str(error))
        if run.manifest.complete and (folder.resolve() == linked or not linked.is_dir()):
            return Memory(run, promoted or run)
        if run.manifest.complete:
            promoted = None
        elif run.manifest.model:
            trial = trial or run
            promoted = promoted or (run if run.manifest.settings["keep_model"] else None)
    if (out / "latest").is_symlink():
        return Memory(damage=f"{out / 'latest'}: the run that it led to is gone.")
    return Memory(None, promoted or trial)


def require_own_latest(out: Path) -> None:
    """A run repoints `latest`, so it must be tokmill's link, or a copy of a run in its place."""
    latest = out / "latest"
    if latest.is_symlink():
        target = out / latest.readlink()
        is_ours = _RUN_NAME.fullmatch(target.name) and target.parent.name == "runs"
        is_ours = is_ours and target.parent.resolve() == (out / "runs").resolve()
    else:
        is_ours = not latest.exists() or _is_run(latest)
    if not is_ours:
        raise TokmillError(f"{latest}: not tokmill's link. Move it, or choose another --out.")


def _is_run(folder: Path) -> bool:
    with suppress(TokmillError, OSError):
        return read_manifest(folder).complete
    return False


def relink_latest(out: Path) -> None:
    """A copy that followed links made `latest` a folder. It becomes a run: nothing is lost."""
    latest = out / "latest"
    if latest.is_dir() and not latest.is_symlink():
        folder = next_run_folder(out, read_manifest(latest))
        point_latest(out, latest.rename(folder))


def next_run_folder(out: Path, manifest: Manifest) -> Path:
    (out / "runs").mkdir(exist_ok=True)
    number = max(run_folders(out), default=0) + 1
    return out / "runs" / f"{number:04}-{manifest.created:%Y%m%d-%H%M%S}"


def point_latest(out: Path, folder: Path) -> None:
    with atomic_path(out / "latest") as link:
        link.symlink_to(folder.relative_to(out), target_is_directory=True)


def figures_path(store: Store, manifest: Manifest) -> Path:
    """Runs with the same outputs share their report's figures."""
    key = hash_json({name: file.hash for name, file in manifest.files.items()})
    return store.figures / f"{key}.json"


def clean(out: Path, keep: int) -> Cleaned:
    """Keep the runs in force, open ones, the newest whole ones, and others among the newest."""
    store = Store(out)
    if not store.root.is_dir():
        raise TokmillError(f"{out}: not an output folder of tokmill.")
    with store.lock():
        before = _disk_use(store)
        published, standing, _ = remember(out)
        in_force = [run.folder for run in (published, standing) if run]
        removed = still_open = whole = partial = 0
        needed: list[Manifest] = []
        for folder, manifest in kept_runs(out):
            whole, partial = whole + manifest.complete, partial + (not manifest.complete)
            place = whole if manifest.complete else whole + partial
            if place <= keep or folder in in_force:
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
    paths = [folder / name for name in (*manifest.files, REPORT, *DATA_PATHS.values(), MANIFEST)]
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
