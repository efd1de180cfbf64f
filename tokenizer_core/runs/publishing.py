"""From stored files to a run's folder, which appears whole, and then to `latest`."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tokenizer_core.files.atomic import Flusher, atomic_path, flush_to_disk, write_atomically
from tokenizer_core.runs.history import (
    DATA_PATHS,
    REPORT,
    kept_runs,
    next_run_folder,
    point_latest,
)
from tokenizer_core.runs.holding import MANIFEST
from tokenizer_core.runs.manifest import Manifest, Output
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.run import FOR_ONE_RUN

# The parts of a manifest that may differ between two runs with the same outputs.
_INCIDENTAL = {
    **dict.fromkeys(("created", "stages", "drift", "ids_changed", "inherited"), True),
    "settings": {*FOR_ONE_RUN} - {"until"},
}


class Publication:
    """Collects a run's files, and flushes them to disk while the later stages work."""

    def __init__(
        self, store: Store, flusher: Flusher, write_report: Callable[[Path, Manifest, Store], None]
    ) -> None:
        self.store, self._flusher, self._write_report = store, flusher, write_report
        self.files: dict[str, Output] = {}
        self._sources: dict[str, Path] = {}  # By hash.

    def add(self, name: str, stored: Stored, file: str, rows: int | None = None) -> None:
        record, source = stored.files[file], self.store.path(stored, file)
        self.files[name] = Output(hash=record.hash, bytes=record.bytes, rows=rows)
        self._sources[record.hash] = source
        self._flusher.add(source)

    def publish(self, manifest: Manifest) -> Path:
        """The run's folder. A run that computed nothing new is the last one over again."""
        self._mend_kept_runs()
        last = next(kept_runs(self.store.out), None)
        if last and _repeats(manifest, last.manifest):
            folder = last.folder
            if not (folder / REPORT).exists():
                self._write_report(*last, self.store)
        else:
            folder = self._new_run(manifest)
        if manifest.complete:
            _write_data_paths(folder, manifest)
            point_latest(self.store.out, folder)
        return folder

    def _new_run(self, manifest: Manifest) -> Path:
        draft = self.store.scratch / "run"
        draft.mkdir()
        for name, file in self.files.items():
            self._place(name, file, draft / name)
        self._write_report(draft, manifest, self.store)
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1), "utf-8")
        self._flusher.wait()
        for path in {draft / MANIFEST, draft, *((draft / name).parent for name in self.files)}:
            flush_to_disk(path)
        folder = draft.rename(next_run_folder(self.store.out, manifest))
        flush_to_disk(folder.parent)
        return folder

    def _place(self, name: str, file: Output, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        # A kept model cannot be computed again, so no edit in a run may reach the store's copy.
        if name.startswith("model/") or name == "vocab.parquet":
            shutil.copyfile(self._sources[file.hash], target)
            flush_to_disk(target)
        else:
            target.hardlink_to(self._sources[file.hash])

    def _mend_kept_runs(self) -> None:
        for folder, manifest in kept_runs(self.store.out):
            for name, file in manifest.files.items():
                if file.hash in self._sources and not self._is_whole(file, folder / name):
                    with atomic_path(folder / name) as draft:
                        self._place(name, file, draft)

    def _is_whole(self, file: Output, path: Path) -> bool:
        with suppress(FileNotFoundError):
            return path.samefile(self._sources[file.hash]) or file.matches(path)
        return False


def _write_data_paths(folder: Path, manifest: Manifest) -> None:
    """Megatron caches its index by path, so it must be given this run's own, and not `latest`."""
    for split, name in DATA_PATHS.items():
        shards = (file for file in manifest.files if re.search(rf"/{split}-[0-9]+\.idx$", file))
        ordered = sorted(shards, key=lambda file: (len(file), file))
        if prefixes := [str(folder.resolve() / file.removesuffix(".idx")) for file in ordered]:
            write_atomically(folder / name, os.fsencode("\n".join(prefixes) + "\n"))


def _repeats(new: Manifest, old: Manifest) -> bool:
    if any(tally.computed for tally in new.stages.values()):
        return False
    return new.model_dump(exclude=_INCIDENTAL) == old.model_dump(exclude=_INCIDENTAL)  # type: ignore[arg-type]
