"""The cache inside an output folder: each job's files, in a folder named for their content."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from pydantic import BaseModel

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import remove
from tokenizer_core.files.digests import hash_file, hash_json
from tokenizer_core.files.locks import Lock


class FileRecord(BaseModel, defer_build=True):
    hash: str  # XXH3-128
    bytes: int

    @classmethod
    def of(cls, path: Path) -> FileRecord:
        return cls(hash=hash_file(path), bytes=path.stat().st_size)

    def matches(self, path: Path) -> bool:
        return path.is_file() and path.stat().st_size == self.bytes and hash_file(path) == self.hash


class Stored(BaseModel, defer_build=True):
    """What one job made, as the cache and a manifest keep it."""

    key: str
    folder: str
    files: dict[str, FileRecord]
    facts: dict[str, Any]  # The fields of its typed result.


class Store:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.root = out / ".tokmill"
        self.objects = self.root / "objects"
        self.results = self.root / "results"  # Prefect's record of each finished task, by key.
        self.scratch = self.root / "scratch"
        self.downloads = self.root / "downloads"  # The inputs that URLs name.
        self.figures = self.root / "figures"  # What each report measured.
        # How the text last read was cut up: the input, and what a comparison was scored on.
        self.parts = self.root / "pieces"
        self.held_out_parts, self.gold_parts = self.root / "held-out", self.root / "gold"

    def lock(self, wait: bool = False) -> Lock:
        """Become the folder's only writer, and drop what a killed run left half done."""
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            lock = Lock(self.root / "lock", wait=wait)
        except BlockingIOError:
            raise TokmillError(
                f"{self.out} is in use by another run. Wait for it, or choose another --out."
            ) from None
        for folder in (self.scratch, self.objects, self.results):
            folder.mkdir(exist_ok=True)
        for left in list(self.scratch.iterdir()):
            # Renamed first: a cluster's worker may still be writing there, and must lose it all.
            with suppress(OSError):
                remove(left.rename(self.scratch / uuid4().hex))
        return lock

    def path(self, stored: Stored, name: str = "") -> Path:
        return self.objects / stored.folder / name

    def paths(self, several: Iterable[Stored], name: str = "") -> list[Path]:
        return [self.path(stored, name) for stored in several]

    def is_whole(self, stored: Stored) -> bool:
        return all(file.matches(self.path(stored, name)) for name, file in stored.files.items())

    def make(self, key: str, work: Callable[[Path], NamedTuple]) -> Stored:
        """Do the work aside, then move in each file, unless the same bytes are already there.

        `work` writes files into the folder that it is given, and returns what it found.
        """
        aside = self.scratch / uuid4().hex
        draft, intact = aside / "draft", aside / "intact"
        try:
            draft.mkdir(parents=True)
            intact.touch()
            facts = work(draft)._asdict()
            names = sorted(os.path.relpath(p, draft) for p in draft.rglob("*") if p.is_file())
            files = {name: FileRecord.of(draft / name) for name in names}
            intact.stat()  # Fails if a later run swept the folder: these may not be all the files.
            folder = hash_json({name: file.hash for name, file in files.items()})
            stored = Stored(key=key, folder=folder, files=files, facts=facts)
            for name, file in files.items():
                if not file.matches(target := self.path(stored, name)):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    (draft / name).replace(target)
        finally:
            shutil.rmtree(aside, ignore_errors=True)
        return stored
