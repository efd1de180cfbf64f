"""Putting a model's files in a folder: all or none of them, and never over a file of another's.

A file is ours if it is as we wrote it. What `save` wrote follows from the tokmill.json beside it.
Other formats have no room for a mark, so a hidden list holds their hashes.
"""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from tokenizer_core.algorithms import companions
from tokenizer_core.algorithms.model_file import MODEL_FILE
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import atomic_path
from tokenizer_core.files.digests import hash_file
from tokenizer_core.formats import MAIN_FILES

RECORD = ".tokmill-exports.json"
# The names by which a folder is opened, here or in another tool, and what goes with them.
MODEL_NAMES = (
    MODEL_FILE,
    *MAIN_FILES.values(),
    *companions.FILES,
    MAIN_FILES["tiktoken"] + ".json",
    "merges.txt",
)

Files = Mapping[str, bytes]


def digest(content: bytes) -> str:
    return xxh3_128_hexdigest(content)


class Folder:
    """`saved` is the files that `save` gives, or once gave, for the tokmill.json that is here."""

    def __init__(self, path: Path, *saved: Files) -> None:
        self.path, self._saved = path, saved
        try:  # Each file's name, with its hash and its model's.
            listed = json.loads((path / RECORD).read_bytes()).items()
            self._record = {name: (file, model) for name, (file, model) in listed}
        except OSError, ValueError, TypeError, AttributeError:
            self._record = {}

    def has(self, name: str) -> bool:
        return (self.path / name).is_symlink() or (self.path / name).exists()

    def holds(self, name: str, content: bytes | None) -> bool:
        return content is not None and self._hash(name) == digest(content)

    def _hash(self, name: str) -> str | None:
        try:
            return hash_file(self.path / name)
        except OSError:
            return None

    def model_of(self, name: str) -> str | None:
        """The hash of the model whose file this is, or None if it is not ours."""
        if any(self.holds(name, files.get(name)) for files in self._saved):
            return digest(self._saved[0][MODEL_FILE])
        file, model = self._record.get(name, (None, None))
        return model if file and file == self._hash(name) else None

    def refuse_foreign(self, name: str, *contents: bytes | None) -> None:
        """`contents` are what the model that comes has, or once had, under this name."""
        is_same = (self.holds(name, content) for content in contents)
        if self.has(name) and not self.model_of(name) and not any(is_same):
            raise TokmillError(
                f"{self.path / name}: tokmill has no record of writing this file as it is, so "
                "nothing was changed. Move it away, or use another folder."
            )

    def of_other_models(self, model: str) -> list[str]:
        templates = sorted((self.path / companions.NAMED_TEMPLATES).glob("*"))
        names = [*MODEL_NAMES, *(file.relative_to(self.path).as_posix() for file in templates)]
        return [name for name in names if self.model_of(name) not in (None, model)]

    def write(self, files: Files, model: str, stale: list[str]) -> None:
        """The files appear in their order, and only once all are written and the stale are gone."""
        record = {n: v for n, v in self._record.items() if n not in stale and n not in files}
        if MODEL_FILE not in files:
            record |= {name: (digest(content), model) for name, content in files.items()}
        if record:
            files = {RECORD: json.dumps(record, sort_keys=True).encode(), **files}
        else:
            stale = [RECORD, *stale]
        try:
            with ExitStack() as drafts:
                for name, content in reversed(list(files.items())):
                    drafts.enter_context(atomic_path(self.path / name)).write_bytes(content)
                # tokmill.json goes last, or is replaced: it is what tells that the others are ours.
                for name in reversed(stale):
                    if name != MODEL_FILE or name not in files:
                        (self.path / name).unlink(missing_ok=True)
        except OSError as error:
            raise TokmillError(f"{self.path}: cannot be written: {error.strerror}.") from None
