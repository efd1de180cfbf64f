"""`tokmill compare`."""

import json
import textwrap
from contextlib import closing
from pathlib import Path
from typing import Any

import click
from rich.cells import cell_len

from tokenizer_core.settings.base import flag
from tokenizer_core.settings.comparing import (
    NOT_COMPARED,
    PLURALS,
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
lazy from tokenizer_core.evaluation.inputs import FOUND, find_files
lazy from tokenizer_core.reporting.compare_page import PAGE, TABLE, Comparison
lazy from tokenizer_core.reporting.compare_tables import Table
lazy from tokmill.cli.progress import Terminal
lazy from tokmill.launching import handed_over, prefect_server, result_of

_WIDTH = 100
_FIELDS = CompareSettings.model_fields
_SHARED = [
    name
    for name in EVERY_FLAG
    if name in _FIELDS and name not in (*NOT_COMPARED, *PLURALS, "valid_fraction")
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
@_own("superword_shares", "X,X", "--superword-share")
@_own("tokenizers", "MODEL", "--tokenizer")
@_own("held_out", "PATH")
@_own("gold", "PATH")
@_own("held_out_size", "N")
@_own("bigram_size", "N")
@_own("valid_fraction", "X")
@config_flag
@json_flag
@setting_flags(_SHARED)
def compare(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Train each algorithm at each size, and score those and existing tokenizers on unseen text.

    It prints the one to take, the command that builds it, and the scores. They are also written
    to OUT/runs/compare, as Parquet and as a page.
    """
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
    for name in PLURALS.values():
        flags[name] = tuple(item.strip() for text in flags[name] for item in text.split(","))
    values = given(flags, config)
    out_of(values)
    return CompareSettings.checked(**for_comparing(values))


def _show(comparison: Comparison, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(comparison.as_json))
    else:
        _show_recommendation(comparison)
        for title, table in comparison.tables.items():
            _show_table(title, table)
        for line in comparison.notes:
            _say_wrapped(line)
        say(f"Outputs: {comparison.folder / PAGE} and {TABLE}")
    for line in comparison.notices:
        tell(line)


def _say_wrapped(text: str, lead: str = "") -> None:
    indent = " " * len(lead)
    say(textwrap.fill(lead + text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False))


def _show_recommendation(comparison: Comparison) -> None:
    if not (advice := comparison.advice):
        return
    say(f"Recommended: {advice.chosen.name}")
    _say_wrapped(advice.reason)
    if comparison.command:
        say(f"\n  {comparison.command.line}")
    say("")
    for line in advice.cautions:
        _say_wrapped(line, "- ")
    if advice.cautions:
        say("")


def _show_table(title: str, table: Table) -> None:
    headings = [column.heading.rpartition(" ") for column in table.columns]
    lines = [
        [printable(title), *(top for top, _, _ in headings)],
        ["Tokenizer", *(bottom for _, _, bottom in headings)],
        ["Better if", *(column.better for column in table.columns)],
        *([printable(row.name), *(cell.text for cell in row.cells)] for row in table.rows),
    ]
    first, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        padded = name + " " * (first - cell_len(name))
        say("  ".join([padded, *map(str.rjust, cells, widths, strict=False)]).rstrip())
    say("")
