"""From the files, folders and globs that the user names to the files to read, in a stable order."""

# ruff: noqa: PTH110, PTH111, PTH116, PTH118, PTH208

import mimetypes
import os
import stat
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.datasets import GLOB_MAGIC, Dataset, short_names
from tokenizer_core.settings.reading import ReadingSettings

COMPRESSIONS = {"gz": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bzip2", "xz": "xz"}
KINDS = {
    "txt": "text",
    "text": "text",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "csv": "csv",
    "tsv": "tsv",
    "parquet": "parquet",
}
OTHER_KIND = "not a .txt, .jsonl, .csv, .tsv or .parquet file"


class SourceFile(NamedTuple):
    """`path` is an absolute str, since a Path costs more to make than a small file to read."""

    path: str
    source: str
    kind: str
    compression: str | None
    size: int
    dataset: str
    reading: ReadingSettings


class SkippedFile(NamedTuple):
    path: str
    reason: str


class Sources(NamedTuple):
    files: list[SourceFile]
    skipped: list[SkippedFile]


def kind_of(name: str, named: bool) -> tuple[str | None, str | None]:
    """A file's format and compression. One that the user `named` may have any text's extension."""
    stem, dot, extension = name.lower().rpartition(".")
    compression = COMPRESSIONS.get(extension) if dot else None
    if compression:
        stem, dot, extension = stem.rpartition(".")
    extension = extension if dot else ""
    # A bare .json in a folder is usually a data set's description, and a packed one its records.
    if extension == "json" and (named or compression):
        return "jsonl", compression
    if extension in KINDS:
        return KINDS[extension], compression
    return ("text" if named and f".{extension}" not in _not_plain_text() else None), compression


@cache
def _not_plain_text() -> set[str]:
    """Python's own table, not the system's, so that every machine agrees."""
    types = mimetypes.MimeTypes().types_map[True]
    others = {extension for extension, kind in types.items() if not kind.startswith("text/")}
    packed = {".docx", ".xlsx", ".pptx", ".odt", ".ods", ".epub", ".tgz", ".7z", ".rar", ".arrow"}
    return (others | packed) - {".src"}  # The source side of a parallel corpus.


def find_sources(datasets: Iterable[Dataset], exclude: Iterable[str | Path] = ()) -> Sources:
    """Every file once, in the order of the inputs, and by name within a folder or a glob."""
    finder = _Finder(exclude)
    for dataset in datasets:
        try:
            finder.add_dataset(dataset)
        except OSError as error:
            raise TokmillError(f"{error.filename}: cannot be read: {error.strerror}.") from None
    skipped = [SkippedFile(*map(_printable, item)) for item in finder.skipped.items()]
    return Sources(finder.files, skipped)


class _Finder:
    """Works on str, not Path: a corpus may have millions of files."""

    def __init__(self, exclude: Iterable[str | Path]) -> None:
        self.excluded = tuple(os.path.join(os.path.realpath(folder), "") for folder in exclude)
        self.files: list[SourceFile] = []
        self.skipped: dict[str, str] = {}
        self.seen: dict[str, str] = {}

    def add_dataset(self, dataset: Dataset) -> None:
        """With several inputs, a source starts with its input's name, which keeps it unique."""
        self.dataset, self.reading = _printable(dataset.name), dataset.reading
        roots = {given: _root_of(given) for given in dataset.inputs}
        names = short_names(roots.values()) if len(set(roots.values())) > 1 else {}
        for given, root in roots.items():
            self._add_input(given, names.get(root, ""))

    def _add_input(self, given: str, name: str) -> None:
        path = Path(os.path.expanduser(given)).absolute()
        if given and path.exists():
            real = os.path.realpath(path)
            if not (path.is_file() or path.is_dir()):
                raise TokmillError(
                    f"{given}: a pipe or device cannot be read twice. Save it first."
                )
            if f"{real}/".startswith(self.excluded):
                raise TokmillError(
                    f"{given}: is in the output folder, which is never read. Choose another --out."
                )
            self._add(str(path), real, name if path.is_dir() else name or path.name, named=True)
        elif not GLOB_MAGIC.search(given):
            raise TokmillError(f"{given or repr(given)}: no such file or folder.")
        elif not self._add_glob(Path(os.path.expanduser(given)), name):
            raise TokmillError(f"{given}: no file matches this pattern.")

    def _add_glob(self, given: Path, name: str) -> bool:
        fixed = next(i for i, part in enumerate(given.parts) if GLOB_MAGIC.search(part))
        root, pattern = Path(*given.parts[:fixed]).absolute(), "/".join(given.parts[fixed:])
        try:
            found = sorted(path.parts[len(root.parts) :] for path in root.glob(pattern))
        except ValueError as error:
            raise TokmillError(f"{given}: {error}.") from None
        if "/." not in f"/{pattern}":
            found = [parts for parts in found if not any(part[0] == "." for part in parts)]
        real_folder = cache(lambda parts: os.path.realpath(root.joinpath(*parts)))
        for parts in found:
            path = os.path.join(root, *parts)
            real = os.path.normpath(os.path.join(real_folder(parts[:-1]), *parts[-1:]))
            self._add(
                path,
                real,
                "/".join([name, *parts] if name else parts),
                named=not pattern.endswith("*"),
            )
        return bool(found)

    def _add(self, path: str, real: str, source: str, named: bool) -> None:
        """`real` is `path` with no link in it, except perhaps its last part."""
        status = os.lstat(real)
        if stat.S_ISLNK(status.st_mode):
            link, real = real, os.path.realpath(real)
            if not os.path.exists(real):
                self.skipped[path] = "a broken link"
                return
            if link.startswith(os.path.join(real, "")):
                self.skipped[path] = "a link to a folder above it"
                return
            status = os.stat(real)
        if f"{real}/".startswith(self.excluded):
            return
        if real in self.seen:
            if self.seen[real] != path:
                self.skipped[path] = f"the same as {self.seen[real]}"
        elif stat.S_ISDIR(status.st_mode):
            self.seen[real] = path
            for name in sorted(name for name in os.listdir(path) if name[0] != "."):
                inner = f"{source}/{name}" if source else name
                self._add(f"{path}/{name}", f"{real}/{name}", inner, named=False)
        elif not stat.S_ISREG(status.st_mode):
            self.skipped[path] = "not a regular file"
        elif (form := kind_of(source.rpartition("/")[2], named))[0] is None:
            self.skipped[path] = OTHER_KIND
        else:
            self.seen[real] = path
            self.skipped.pop(path, None)
            self.files.append(
                SourceFile(
                    path,
                    _printable(source),
                    form[0],
                    form[1],
                    status.st_size,
                    self.dataset,
                    self.reading,
                )
            )


def _root_of(given: str) -> str:
    """The file or folder that an input names, or the folder that its glob searches."""
    parts = Path(given).parts
    if Path(given).exists():
        return given
    return str(Path(*takewhile(lambda part: not GLOB_MAGIC.search(part), parts)))


def _printable(name: str) -> str:
    """A file's name need not be UTF-8, but all that we store must be."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
