"""From the files, folders and globs that the user names to the files to read, in a stable order."""

import glob
import mimetypes
import os
import stat
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError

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


def find_sources(inputs: Iterable[str | Path], exclude: Iterable[str | Path] = ()) -> Sources:
    """Every file once, in the order of `inputs`, and by name within a folder or a glob."""
    finder = _Finder(exclude)
    for given in inputs:
        try:
            finder.add_input(str(given))
        except OSError as error:
            raise TokmillError(f"{error.filename}: cannot be read: {error.strerror}.") from None
    return Sources(finder.files, finder.skipped)


class _Finder:
    def __init__(self, exclude: Iterable[str | Path]) -> None:
        self.excluded = [Path(folder).resolve() for folder in exclude]
        self.files: list[SourceFile] = []
        self.skipped: list[SkippedFile] = []
        self.seen: set[str] = set()

    def add_input(self, given: str) -> None:
        path = Path(os.path.expanduser(given)).absolute()  # noqa: PTH111
        if given and path.exists():
            real = path.resolve()
            if self._is_excluded(real):
                raise TokmillError(
                    f"{given}: is in the output folder, which is never read. Choose another --out."
                )
            self._add(str(path), str(real), "" if path.is_dir() else path.name, named=True)
        elif glob.has_magic(given):
            self._add_glob(given)
        else:
            raise TokmillError(f"{given or repr(given)}: no such file or folder.")

    def _add_glob(self, given: str) -> None:
        parts = Path(os.path.expanduser(given)).parts  # noqa: PTH111
        fixed = next(i for i, part in enumerate(parts) if glob.has_magic(part))
        root, pattern = Path(*parts[:fixed]).absolute(), "/".join(parts[fixed:])
        matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        if not matches:
            raise TokmillError(f"{given}: no file matches this pattern.")
        real_folder = cache(lambda folder: (root / folder).resolve())
        is_excluded = cache(lambda folder: self._is_excluded(real_folder(folder)))
        # Paths with no link in them go first, so that a loop of links renames nothing.
        is_linked = cache(lambda folder: real_folder(folder) != real_folder("") / folder)
        found = [(*match.rpartition("/")[::2], match) for match in matches]
        for folder, name, match in sorted(found, key=lambda f: (is_linked(f[0]), f[2].split("/"))):
            if not is_excluded(folder):
                path = f"{root}/{match}"
                real = None if os.path.islink(path) else f"{real_folder(folder)}/{name}"  # noqa: PTH114
                self._add(path, real, match, named=not pattern.endswith("*"))

    def _is_excluded(self, real: Path) -> bool:
        return any(real.is_relative_to(folder) for folder in self.excluded)

    def _add(self, path: str, real: str | None, source: str, named: bool) -> None:
        """`real` is the path with no link in it, or None if `path` is itself a link."""
        if real is None:
            real = os.path.realpath(path)
            if self._is_excluded(Path(real)):
                return
            if not Path(real).exists():
                self.skipped.append(SkippedFile(path, "a broken link"))
                return
        status = os.stat(real)  # noqa: PTH116
        if stat.S_ISDIR(status.st_mode):
            self._add_folder(path, real, source)
        elif real not in self.seen:
            kind, compression = kind_of(source.rpartition("/")[2], named)
            if not stat.S_ISREG(status.st_mode):
                self.skipped.append(SkippedFile(path, "not a regular file"))
            elif kind is None:
                self.skipped.append(SkippedFile(path, OTHER_KIND))
            else:
                self.seen.add(real)
                source = os.fsencode(source).decode("utf-8", "backslashreplace")
                self.files.append(SourceFile(path, source, kind, compression, status.st_size))

    def _add_folder(self, path: str, real: str, source: str) -> None:
        if real in self.seen or self._is_excluded(Path(real)):
            return
        self.seen.add(real)
        with os.scandir(path) as entries:
            links = {entry.name: entry.is_symlink() for entry in entries}
        prefix = source and source + "/"
        for name in sorted(links):
            if not name.startswith("."):
                inner = None if links[name] else f"{real}/{name}"
                self._add(f"{path}/{name}", inner, prefix + name, named=False)
