"""Working tables as Arrow files, which are read with no decoding."""

from pathlib import Path

import pyarrow as pa


def write_columns(path: Path, table: pa.Table) -> None:
    """As one batch, so that each column comes back in one piece."""
    with pa.OSFile(str(path), "w") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table.combine_chunks())


def read_columns(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


def mapped_columns(path: Path) -> pa.Table:
    """For reading a small part: only the pages that are touched come from the disk."""
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()
