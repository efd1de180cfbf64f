"""Runs in object storage: how they are laid out, and local copies of them to read.

    URL/runs/ID/...            a run's files and then its manifest; ID is a hash of the files
    URL/latest/manifest.json   written last: the newest run's manifest, which names that folder

A reader takes one manifest and checks each file against it, so it never sees a mix of two runs.
"""

import json
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import atomic_path, flush_to_disk, remove, write_atomically
from tokenizer_core.files.digests import hash_file, hash_json
from tokenizer_core.files.locks import Lock
from tokenizer_core.files.remote import (
    RANGE_BYTES,
    DeniedError,
    MissingError,
    Version,
    list_objects,
    read_range,
    request,
    side_by_side,
    version_of,
)
from tokenizer_core.files.urls import Address

MANIFEST = "manifest.json"
LATEST = f"latest/{MANIFEST}"
FOLDER_KEY = "published_in"
_HASH = re.compile("[0-9a-f]{32}")


class File(NamedTuple):
    hash: str
    bytes: int


class Published(NamedTuple):
    folder: Address
    files: dict[str, File]
    manifest: dict[str, Any]


def folder_name(files: dict[str, File]) -> str:
    """Runs with the same files share it, so that an upload goes on wherever one of them stopped."""
    return f"runs/{hash_json(files)}"


def own_prefixes(url: str) -> list[str]:
    """Where runs that are published to a URL go, which is no place to look for input."""
    return [str(Address.of(url) / name) for name in ("runs/", "latest/")]


def read_published(address: Address) -> Published | None:
    """The run whose manifest is at this address. None if there is no manifest of ours."""
    try:
        manifest = json.loads(request("get_object", address)["Body"])
    except MissingError, json.JSONDecodeError, UnicodeDecodeError:
        return None
    match manifest:
        case {"format_version": _, "stages": _, "files": dict(listed)}:
            files = {name: _file(address, name, record) for name, record in listed.items()}
        case _:
            return None
    folder = address.parent
    if manifest.pop(FOLDER_KEY, None):
        folder = folder.parent / folder_name(files)
    return Published(folder, files, manifest)


def _file(manifest: Address, name: str, record: object) -> File:
    """Names and hashes become local paths, so none may lead out of the copy's folder."""
    is_inside = "\0" not in name and not {"", ".", ".."} & set(name.split("/"))
    match record:
        case {"hash": str(digest), "bytes": int(size)} if is_inside and _HASH.fullmatch(digest):
            return File(digest, size)
    raise TokmillError(f"{manifest}: damaged: its entry for {name!r} is not a file of its run.")


def _find_run(address: Address) -> tuple[Published, str] | None:
    """The run that an address is, or is in, and the path from that run to the address."""
    places, inner = [(address / LATEST, ""), (address / MANIFEST, "")], ""
    for _ in range(2):  # As deep as model/tokmill.json.
        if address.key:
            address, inner = address.parent, f"{address.name}/{inner}".removesuffix("/")
            places += [(address / MANIFEST, inner)]
    for place, inner in places:
        with suppress(DeniedError):  # The keys may be good for one prefix alone.
            run = read_published(place)
            if run and (not inner or any(f"{n}/".startswith(f"{inner}/") for n in run.files)):
                return run, inner
    return None


def pinned(url: str) -> str:
    """A URL that will mean what this one means now, whatever is published later."""
    found = _find_run(Address.of(url))
    return str(found[0].folder / found[1]) if found else url


def fetch_shards(url: str) -> Path:
    """A local path that stands for the URL, in a copy of its run's shards."""
    address = Address.of(url)
    if found := _find_run(address):
        return _copy_of(found[0], _is_of_shards) / found[1]
    next(list_objects(address / "", deep=False), None)  # Says so if the keys are at fault.
    raise TokmillError(f"{address}: no finished run here. Upload one with `tokmill run --publish`.")


def _is_of_shards(name: str) -> bool:
    """Each shard format names its own folders, so this takes all but the two other outputs."""
    return "/" in name and not name.startswith(("model/", "segmented/"))


def fetch_model(url: str, names: Collection[str]) -> Path:
    """A local path that stands for the URL: a run, or a tokenizer's own file or folder.

    Of a folder that is no run, only the files whose names match one of `names` are fetched.
    """
    address = Address.of(url)
    if found := _find_run(address):
        return _copy_of(found[0], lambda name: name.startswith("model/")) / found[1]
    named = version_of(address)
    folder = address.parent if named else address
    listed = {named.address.name: named} if named else {}
    with suppress(*[DeniedError] if named else []):
        # An export keeps its config under its own stem.
        stem = named.address.name.rpartition(".")[0] if named else None
        for version in list_objects(folder / "", deep=False):
            name = version.address.name
            if name == f"{stem}_config.json" or any(fnmatchcase(name, one) for one in names):
                listed.setdefault(name, version)
    if not listed:
        raise TokmillError(f"{address}: holds no tokenizer or finished run.")
    copy = _cache() / "models" / hash_json(sorted(listed.values()))
    for name, version in listed.items():
        if not _has_size(copy / name, version.size):
            with atomic_path(copy / name) as draft:
                _download(version, draft)
    return copy / named.address.name if named else copy


def _cache() -> Path:
    return Path(os.environ.get("TOKMILL_HOME") or user_cache_path("tokmill")).absolute() / "fetched"


def _copy_of(run: Published, is_wanted: Callable[[str], bool]) -> Path:
    """Files are kept under their hashes, so a later run costs only those that it changed."""
    kept, copy = _cache() / "files", _cache() / folder_name(run.files)
    wanted = {name: file for name, file in run.files.items() if is_wanted(name)}

    def place(name: str) -> None:
        file = wanted[name]
        if not _has_size(copy / name, file.bytes):
            # Each process of a training job opens the shards, and one download serves them all.
            with Lock(kept / f"{file.hash}.lock"), atomic_path(copy / name) as link:
                link.hardlink_to(_fetched(run.folder / name, file, kept))

    kept.mkdir(parents=True, exist_ok=True)
    side_by_side(place, wanted)
    if not (copy / MANIFEST).exists():
        write_atomically(copy / MANIFEST, json.dumps(run.manifest))
    return copy


def _fetched(address: Address, file: File, folder: Path) -> Path:
    path, draft = folder / file.hash, folder / f"{file.hash}.partial"
    if not _has_size(path, file.bytes):
        version = version_of(address)
        if version and version.size == file.bytes:
            _download(version, draft)
        if not version or not _has_size(draft, file.bytes) or hash_file(draft) != file.hash:
            remove(draft)
            fault = "not the file that its manifest lists" if version else "missing or forbidden"
            raise TokmillError(f"{address}: {fault}. Publish the run again.")
        draft.replace(path)
    return path


def _download(version: Version, target: Path) -> None:
    with target.open("wb") as file:
        for start in range(0, version.size, RANGE_BYTES):
            file.write(read_range(version, start))
    flush_to_disk(target)


def _has_size(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size
