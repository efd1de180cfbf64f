"""From the files, folders and globs that the user names to the files to read, in a stable order."""

# Paths stay str, since a corpus may have millions of files.
# ruff: noqa: PTH110, PTH113, PTH116, PTH118, PTH208

import os
import re
import stat
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError, first_few, plural
from tokenizer_core.files.home import with_home
from tokenizer_core.files.urls import is_url
from tokenizer_core.reading import kinds, objects
from tokenizer_core.reading.kinds import PassedOver, identified, kind_of
from tokenizer_core.reading.opening import READ_OUT_OF_ORDER, SourceFile, archive_at
from tokenizer_core.reading.records.running_text import MARKDOWN, ending_of
from tokenizer_core.settings.datasets import GLOB_MAGIC, Dataset, plain_datasets, short_names
from tokenizer_core.settings.reading import ReadingSettings

_MOST_LISTED = 4
_ABOUT_THE_DATA = re.compile(r"(?i)(readme|license|changelog|citation|contributing)[^/]*\.md")


class SkippedFile(NamedTuple):
    path: str
    reason: str


class Sources(NamedTuple):
    files: list[SourceFile]
    skipped: list[SkippedFile]


def find_sources(
    datasets: Iterable[Dataset], exclude: Iterable[str | Path] = (), downloads: Path | None = None
) -> Sources:
    """Every file once, in the order of the inputs, and by name within a folder or a glob.

    Two datasets that take different text fields from one file both read it. `downloads` is where
    a run keeps the objects that URLs name.
    """
    datasets = list(datasets)
    finder = _Finder(exclude, sum(len(dataset.inputs) for dataset in datasets) == 1, downloads)
    for dataset in datasets:
        try:
            finder.add_dataset(dataset)
        except OSError as error:
            raise TokmillError(f"{error.filename}: cannot be read: {error.strerror}.") from None
    files = [file for found in finder.found.values() for file in found.files]
    for file in files if finder.skipped else ():
        finder.skipped.pop(file.archive or file.path, None)
    return Sources(files, [SkippedFile(*map(_printable, item)) for item in finder.skipped.items()])


def files_named(path: str, settings: ReadingSettings, is_pipe: bool) -> list[SourceFile]:
    """What a filter reads: one file, or those of an archive. A pipe cannot be looked into."""
    name = Path(path).name
    if not is_pipe:
        files, skipped = find_sources(plain_datasets([path], settings))
        if not files:
            raise TokmillError(f"there is no text to read in {path}. {passed_over(skipped)}")
        return files
    try:
        kind, compression = kind_of(name, True, settings)
    except PassedOver as reason:
        raise TokmillError(f"{path}: {reason}.") from None
    if kind in (kinds.UNKNOWN, "archive"):
        kind = "tsv" if not settings.header else "jsonl" if settings.text_field else "text"
    return [SourceFile(path, name, kind, compression, 0, name, settings)]


def passed_over(skipped: Iterable[tuple[str, str]]) -> str:
    """One line on the files that were not read, and how to read them. Empty if there are none."""
    by_reason: dict[str, list[str]] = {}
    for path, reason in skipped:
        alike = "the same as another file" if reason.startswith("the same as") else reason
        by_reason.setdefault(alike, []).append(path)
    groups = sorted(by_reason.items(), key=lambda group: -len(group[1]))
    told = [f"{_listed(paths)} ({_advice(why, paths)})" for why, paths in groups[:_MOST_LISTED]]
    total = plural(sum(map(len, by_reason.values())), "file")
    more = "; and others" * (len(groups) > _MOST_LISTED)
    return f"Passed over {total}: {'; '.join(told)}{more}." if groups else ""


def _listed(paths: list[str]) -> str:
    if len(paths) < _MOST_LISTED:
        return ", ".join(Path(path).name for path in paths)
    counts = Counter(Path(path).suffix or "with no extension" for path in paths).most_common()
    return first_few([f"{count:,} {suffix}" for suffix, count in counts], _MOST_LISTED)


def _advice(reason: str, paths: list[str]) -> str:
    if reason != kinds.PERHAPS_TEXT:
        return reason
    suffix = Counter(Path(path).suffix for path in paths).most_common(1)[0][0]
    folder = Path(os.path.commonpath([Path(path).parent for path in paths]))
    with suppress(ValueError):
        folder = folder.relative_to(Path.cwd())
    advice = f"{reason}: to read such files, give --format text"
    if suffix and folder.is_dir():
        advice += f", or name them as in '{folder / '**' / f'*{suffix}'}'"
    return advice


class _Found(NamedTuple):
    """What one file on disk gave: itself, or the members of an archive."""

    path: str
    files: list[SourceFile]
    named: bool


class _Finder:
    """Walks the inputs, and notes each file that it finds or passes over."""

    def __init__(
        self, exclude: Iterable[str | Path], has_one_input: bool, downloads: Path | None
    ) -> None:
        real = (one if is_url(str(one)) else os.path.realpath(one) for one in exclude)
        self.excluded = tuple(os.path.join(folder, "") for folder in real)
        self.has_one_input, self.downloads = has_one_input, downloads
        self.found: dict[tuple[str, str], _Found] = {}  # By real path and text fields.
        self.folders: dict[tuple[str, str], str] = {}  # By real path and all reading settings.
        self.skipped: dict[str, str] = {}

    def add_dataset(self, dataset: Dataset) -> None:
        """With several inputs, a source starts with its input's name, which keeps it unique."""
        self.dataset, self.reading = _printable(dataset.name), dataset.reading
        self.fields, self.manner = repr(self.reading.text_fields), self.reading.model_dump_json()
        roots = {given: _root_of(given) for given in dataset.inputs}
        names = short_names(roots.values()) if len(set(roots.values())) > 1 else {}
        for given, root in roots.items():
            self.is_alone = self.has_one_input and os.path.isfile(given)
            self.readmes: list[tuple[str, str]] = []
            self.has_data = False
            (self._add_url if is_url(given) else self._add_input)(given, names.get(root, ""))
            # A README is text in a folder of Markdown, but not beside the data that it describes.
            for key in self.readmes if self.has_data else ():
                self.skipped[self.found.pop(key).path] = kinds.DESCRIPTION

    def _add_input(self, given: str, name: str) -> None:
        path = with_home(given).absolute()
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
        elif not self._add_glob(with_home(given), name):
            raise TokmillError(f"{given}: no file matches this pattern.")

    def _add_url(self, given: str, name: str) -> None:
        found = objects.find_objects(given, self.downloads, self.excluded)
        self.is_alone = self.has_one_input and not found[0].inner
        for path, inner, named in objects.looked_into(found, self._needs_look):
            source = "/".join(filter(None, [name, inner])) or path.version.address.name
            try:
                self._add_file(
                    path, path, self._file(path, source, path.version.size, named), named
                )
            except PassedOver as reason:
                self.skipped[path] = str(reason)

    def _needs_look(self, found: objects.Found) -> bool:
        with suppress(PassedOver):
            kind, _ = kind_of(found.path.version.address.name, found.named, self.reading)
            return kind in (kinds.UNKNOWN, "json")
        return False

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
        if stat.S_ISDIR(status.st_mode):
            self._add_folder(path, real, source)
        elif not stat.S_ISREG(status.st_mode):
            self.skipped[path] = "not a regular file"
        else:
            try:
                self._add_file(path, real, self._file(path, source, status.st_size, named), named)
            except PassedOver as reason:
                self.skipped[path] = str(reason)

    def _add_folder(self, path: str, real: str, source: str) -> None:
        if first := self.folders.get((real, self.manner)):
            if first != path:
                self.skipped[path] = f"the same as {first}"
            return
        self.folders[real, self.manner] = path
        for name in sorted(name for name in os.listdir(path) if name[0] != "."):
            inner = f"{source}/{name}" if source else name
            self._add(f"{path}/{name}", f"{real}/{name}", inner, named=False)

    def _file(
        self, path: str, source: str, size: int, named: bool, archive: str | None = None
    ) -> SourceFile:
        kind, compression = kind_of(source.rpartition("/")[2], named, self.reading)
        if compression and kind in READ_OUT_OF_ORDER:
            raise TokmillError(f"{path}: {kind} cannot be read while compressed. Unpack it.")
        place = path, _printable(source), kind, compression, size
        is_alone = self.is_alone and not archive
        return identified(SourceFile(*place, self.dataset, self.reading, archive, is_alone), named)

    def _add_file(self, path: str, real: str, file: SourceFile, named: bool) -> None:
        key = real, "" if file.kind == "text" else self.fields
        if first := self.found.get(key):
            # A dataset that names a file takes it from one that only has its folder.
            if first.named or not named or all(f.reading == self.reading for f in first.files):
                if first.path != path:
                    self.skipped[path] = f"the same as {first.path}"
                return
            del self.found[key]
        files = self._members(file, named) if file.kind == "archive" else [file]
        self.found[key] = _Found(path, files, named)
        if ending_of(path) not in MARKDOWN:
            self.has_data |= bool(files)
        elif self._may_be_about_data(path, named):
            self.readmes.append(key)

    def _may_be_about_data(self, path: str, named: bool) -> bool:
        is_asked_for = named or self.reading.format
        return not is_asked_for and bool(_ABOUT_THE_DATA.fullmatch(path.rpartition("/")[2]))

    def _members(self, whole: SourceFile, named: bool) -> list[SourceFile]:
        """An archive is read as a folder. The only file in a named one counts as named."""
        archive, files = archive_at(whole.path), []
        self.skipped |= {f"{whole.path}/{name}": why for name, why in archive.others.items()}
        names = [name for name in archive.sizes if not re.search(r"(^|/)(\.|__MACOSX/)", name)]
        for name in sorted(names, key=lambda name: name.split("/")):
            path, size = f"{whole.path}/{name}", archive.sizes[name]
            try:
                if not named and (copy := _unpacked_copy(whole.path, name, size)):
                    raise PassedOver(f"the same as {copy}")
                is_named = named and len(names) == 1
                file = self._file(path, f"{whole.source}/{name}", size, is_named, whole.path)
                if file.kind == "archive":
                    raise PassedOver("an archive inside an archive, which is read once unpacked")
                files.append(file)
            except PassedOver as reason:
                self.skipped[path] = str(reason)
        if any(ending_of(file.path) not in MARKDOWN for file in files):
            readmes = {file.path for file in files if self._may_be_about_data(file.path, False)}
            self.skipped |= dict.fromkeys(sorted(readmes), kinds.DESCRIPTION)
            files = [file for file in files if file.path not in readmes]
        return files


def _unpacked_copy(archive: str, name: str, size: int) -> str | None:
    """People unpack an archive where it lies. Reading both would give each document twice."""
    folder, own = os.path.split(archive)
    stem = re.sub(r"(?i)(\.tar)?\.[^.]+$", "", own)
    for copy in (f"{folder}/{name}", f"{folder}/{stem}/{name}"):
        with suppress(OSError, ValueError):
            if os.stat(copy).st_size == size:
                return copy
    return None


def _root_of(given: str) -> str:
    """The file or folder that an input names, or the folder that its glob searches."""
    if is_url(given):
        return objects.root_of(given)
    parts = Path(given).parts
    if Path(given).exists():
        return given
    return str(Path(*takewhile(lambda part: not GLOB_MAGIC.search(part), parts)))


def _printable(name: str) -> str:
    """A file's name need not be UTF-8, but all that we store must be."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
