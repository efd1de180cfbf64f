"""`tokmill compare`."""

from __future__ import annotations

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.cells import cell_len

from tokenizer_core.settings.base import flag
from tokenizer_core.settings.comparing import (
    NOT_COMPARED,
    CompareSettings,
    for_comparing,
)
from tokenizer_core.settings.config import out_of
from tokmill.cli.options import (
    EVERY_FLAG,
    GroupedHelp,
    config_flag,
    given,
    json_flag,
    setting_flags,
)
from tokmill.cli.terminal import printable, say, tell

if TYPE_CHECKING:
    from tokenizer_core.reporting.compare_page import Comparison

_FIELDS = CompareSettings.model_fields
_SHARED = [
    name
    for name in EVERY_FLAG
    if name in _FIELDS and name not in (*NOT_COMPARED, "algorithm", "vocab_size", "valid_fraction")
]


def _own(name: str, metavar: str, *aliases: str) -> Any:
    field = _FIELDS[name]
    many = field.default == []
    more = " Repeatable." if many else f" Default: {field.default}." * bool(field.default)
    text = f"{field.description}{more}"
    return click.option(*aliases, flag(name), name, multiple=many, metavar=metavar, help=text)


@click.command(cls=GroupedHelp)
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@_own("algorithms", "A,B", "--algorithm")
@_own("vocab_sizes", "N,N", "--vocab-size")
@_own("tokenizers", "MODEL", "--tokenizer")
@_own("held_out", "PATH")
@_own("gold", "PATH")
@_own("held_out_size", "N")
@_own("valid_fraction", "X")
@config_flag
@json_flag
@setting_flags(_SHARED)
def compare(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Train each algorithm at each size, and score those and existing tokenizers on unseen text.

    The table is printed, and written to OUT/runs/compare as Parquet and as a page.
    """
    from tokenizer_core.evaluation.inputs import FOUND, find_files
    from tokmill.cli.progress import Terminal
    from tokmill.launching import handed_over, prefect_server, result_of

    settings = _settings(flags, config)
    token = FOUND.set(find_files(settings))
    try:
        with (
            closing(Terminal()) as terminal,
            handed_over(settings, settings.reading_run, None, terminal) as caller,
            prefect_server(terminal.noticed),
        ):
            from tokmill.flows.compare import compare as compare_flow

            comparison = result_of(compare_flow, caller)
    finally:
        FOUND.reset(token)
    _show(comparison, as_json)


def _settings(flags: dict[str, Any], config: Path | None) -> CompareSettings:
    for name in "algorithms", "vocab_sizes":
        flags[name] = tuple(item.strip() for text in flags[name] for item in text.split(","))
    values = given(flags, config)
    out_of(values)
    return CompareSettings.checked(**for_comparing(values))


def _show(comparison: Comparison, as_json: bool) -> None:
    from tokenizer_core.reporting.compare_page import COLUMNS, PAGE, TABLE

    if as_json:
        click.echo(json.dumps({"scores": comparison.scores, "folder": str(comparison.folder)}))
    else:
        headings = [column.heading.rpartition(" ") for column in COLUMNS.values()]
        lines = [["", *(top for top, _, _ in headings)], ["Tokenizer", *(h[2] for h in headings)]]
        lines += [[printable(row["tokenizer"]), *comparison.cells(row)] for row in comparison.rows]
        first, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
        for name, *cells in lines:
            say(
                "  ".join(
                    [name + " " * (first - cell_len(name)), *map(str.rjust, cells, widths)]
                ).rstrip()
            )
        say(comparison.scored_on)
        say(f"Outputs: {comparison.folder / PAGE} and {TABLE}")
    for line in comparison.notices:
        tell(line)
