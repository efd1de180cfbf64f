"""A comparison: its recommendation, and its scores as Parquet tables and as one offline page."""

from __future__ import annotations  # Or a NamedTuple's fields would load the lazy imports.

from pathlib import Path
from typing import Any, NamedTuple

lazy import polars as pl

from tokenizer_core.files.atomic import atomic_path, write_atomically
from tokenizer_core.reporting.compare_tables import COLUMNS, Row, Table, table_of
from tokenizer_core.settings.algorithms import TRAITS, USES_JIEBA
from tokenizer_core.settings.run import Settings
lazy from tokenizer_core.evaluation.by_dataset import DatasetScores
lazy from tokenizer_core.evaluation.command import command_of
lazy from tokenizer_core.evaluation.recommending import Candidate, advise, distinct
lazy from tokenizer_core.reporting import plots
lazy from tokenizer_core.reporting.pages import write_page

FORMAT_VERSION = 2  # It has every column of version 1.
TABLE, DATASETS, PAGE = "comparison.parquet", "datasets.parquet", "comparison.html"
_ALL = "All text"
_NOTHING_TO_BUILD = "It exists already: name it to `tokmill run` with --tokenizer."


class Entry(NamedTuple):
    candidate: Candidate
    run: Settings | None  # The run that trains it or encodes with it, if one can.
    passages: dict[str, list[str]]  # Its tokens, by script.


class Comparison:
    """`entries` are those that were given, with equal models as one."""

    def __init__(
        self, folder: Path, given: list[Entry], has_gold: bool, scored_on: str, notices: list[str]
    ) -> None:
        self.folder, self.has_gold = folder, has_gold
        self.scored_on, self.notices = scored_on, notices
        candidates = distinct([entry.candidate for entry in given])
        firsts = {entry.candidate.identity: entry for entry in reversed(given)}
        self.entries = [firsts[one.identity]._replace(candidate=one) for one in candidates]
        self.advice = advise(candidates)
        run = self.advice and firsts[self.advice.chosen.identity].run
        self.command = command_of(run, folder) if run else None
        if self.advice and not run:
            self.advice = self.advice._replace(reason=f"{self.advice.reason} {_NOTHING_TO_BUILD}")

    @property
    def scores(self) -> list[Row]:
        return list(map(self._row, self.entries))

    @property
    def dataset_scores(self) -> list[Row]:
        candidates = [entry.candidate for entry in self.entries]
        return [_dataset_row(one.name, own) for one in candidates for own in one.datasets]

    @property
    def tables(self) -> dict[str, Table]:
        """Of all the text, and then of each dataset if there are several, by their titles."""
        rivals = [entry.candidate.name for entry in self.entries if entry.candidate.keeps_text]
        tables, datasets = {_ALL: table_of(self.scores, rivals)}, self.entries[0].candidate.datasets
        for one in datasets if len(datasets) > 1 else ():
            rows = (row for row in self.dataset_scores if row["dataset"] == one.dataset)
            tables[f"{one.dataset} ({one.bytes:,} bytes)"] = table_of(rows, rivals)
        return tables

    @property
    def notes(self) -> list[str]:
        """What a reader of the tables must know."""
        equal = [entry.candidate for entry in self.entries if entry.candidate.same_as]
        notes = [f"{one.name} is the same model as {' and '.join(one.same_as)}." for one in equal]
        if any(row["own_words"] for row in self.scores):
            notes.append(
                "A model that was trained on jieba's words is not judged by them, and so has no "
                "boundary scores here. --gold gives it some."
            )
        return [self.scored_on, *notes]

    @property
    def as_json(self) -> dict[str, Any]:
        recommendation = self.advice and {
            "name": self.advice.chosen.name,
            "reason": self.advice.reason,
            "cautions": self.advice.cautions,
            "command": self.command and self.command.line,
        }
        return {
            "recommendation": recommendation,
            "scores": self.scores,
            "datasets": self.dataset_scores,
            "folder": str(self.folder),
        }

    @property
    def table(self) -> list[dict[str, str]]:
        """Each row's cells by their headings, for the dashboard."""
        columns, rows = self.tables[_ALL]
        arrows = {"lower": " ↓", "higher": " ↑"}
        headings = ["Tokenizer", *(c.heading + arrows.get(c.better, "") for c in columns)]
        lines = ([name, *(cell.text for cell in cells)] for name, cells in rows)
        return [dict(zip(headings, line, strict=True)) for line in lines]

    @property
    def summary(self) -> list[str]:
        lines = []
        if advice := self.advice:
            lines += [f"Recommended: {advice.chosen.name}", advice.reason]
            lines += [*([self.command.line] if self.command else []), *advice.cautions]
        for row in self.scores:
            keys = "vocab_size", "bytes_per_token", "bits_per_byte"
            size, bytes_, bits = (COLUMNS[key].text(row[key]) for key in keys)
            lines.append(
                f"{row['name']}: {size} entries, {bytes_} bytes a token, {bits} bits a byte"
            )
        return lines + self.notes

    def _row(self, entry: Entry) -> Row:
        one, run = entry.candidate, entry.run
        learnt_jieba = one.trained and run is not None and run.chosen_segmenter in USES_JIEBA
        return {
            "tokenizer": one.algorithm if one.trained else one.name,
            "trained": one.trained,
            "algorithm": one.algorithm,
            **one.scores._asdict(),
            "bits_per_byte": one.bits_per_byte,
            "lost_bits_per_byte": one.lost_bits_per_byte,
            "name": one.name,
            "superword_share": one.superword_share,
            "same_as": "; ".join(one.same_as),
            "model_hash": one.identity,
            "own_words": learnt_jieba and not self.has_gold,
            "recommended": bool(self.advice and self.advice.chosen is one),
        }


def _dataset_row(name: str, found: DatasetScores) -> Row:
    def per_byte(bits: float | None) -> float | None:
        return None if bits is None else bits / max(found.bytes, 1)

    return {
        "name": name,
        "dataset": found.dataset,
        "documents": found.documents,
        "bytes": found.bytes,
        "tokens": found.tokens,
        "bits_per_byte": per_byte(found.bits),
        "lost_bits_per_byte": per_byte(found.lost_bits),
        "bytes_per_token": found.bytes / found.tokens if found.tokens else None,
        "unknown_rate": found.unknown_tokens / max(found.tokens, 1),
    }


def write_comparison(comparison: Comparison) -> None:
    _write_table(comparison.folder / TABLE, comparison.scores)
    _write_table(comparison.folder / DATASETS, comparison.dataset_scores)
    for path, text in comparison.command.files.items() if comparison.command else ():
        write_atomically(path, text.encode())
    charts = _charts(comparison.scores)
    write_page(comparison.folder / PAGE, "compare.html", comparison=comparison, charts=charts)


def _write_table(path: Path, rows: list[Row]) -> None:
    # Named, since a column may hold only nulls.
    types = {name: pl.Int64 if c.format == "," else pl.Float64 for name, c in COLUMNS.items()}
    types["superword_share"] = pl.Float64
    types = {name: kind for name, kind in types.items() if name in rows[0]}
    table = pl.DataFrame(rows, schema_overrides=types, infer_schema_length=None)
    with atomic_path(path) as draft:
        table.write_parquet(draft, metadata={"tokmill": f'{{"format_version": {FORMAT_VERSION}}}'})


def _charts(rows: list[Row]) -> list[str]:
    """A line for each kind of subword model that was trained at several sizes."""
    kinds: dict[str, list[Row]] = {}
    for row in rows:
        if row["trained"] and not TRAITS[row["algorithm"]].whole_words and row["bytes_per_token"]:
            share = row["superword_share"]
            kind = row["algorithm"] + f" superwords {share}" * bool(share)
            kinds.setdefault(kind, []).append(row)
    lines = {kind: own for kind, own in kinds.items() if len({r["vocab_size"] for r in own}) > 1}
    return [
        plots.by_size(
            {kind: [(r["vocab_size"], r[key]) for r in own] for kind, own in lines.items()},
            f"{key.replace('_', ' ')} ({COLUMNS[key].better} is better)",
        )
        for key in (("bits_per_byte", "bytes_per_token") if lines else ())
    ]
