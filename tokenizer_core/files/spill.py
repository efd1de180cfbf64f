"""Tables set aside on disk by key, for work that does not fit in memory."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import pyarrow as pa


class Spill:
    """One file with no name, however many keys there are, so not even a kill leaves it behind."""

    def __init__(self, folder: Path) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        self._places: dict[int, list[tuple[int, int]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._places))

    def add(self, key: int, table: pa.Table) -> None:
        start = self._file.seek(0, 2)
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        self._places.setdefault(key, []).append((start, self._file.tell() - start))

    def read(self, key: int) -> Iterator[pa.Table]:
        """The tables added under `key`, in order."""
        for start, length in self._places[key]:
            self._file.seek(start)
            yield pa.ipc.open_stream(self._file.read(length)).read_all()
