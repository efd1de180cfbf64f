"""A run in a few plain lines, for the terminal and the dashboard."""

from collections.abc import Iterator

from tokenizer_core.counting.audit_limits import NARROW, RARE
from tokenizer_core.errors import plural
from tokenizer_core.reading.sources import passed_over
from tokenizer_core.reporting.pages import spelt_out
from tokenizer_core.runs.manifest import (
    AuditedToken,
    Compression,
    DatasetCounts,
    Manifest,
    ModelRecord,
)
from tokenizer_core.settings.base import flag

_MOST_LISTED = 20


def figures(manifest: Manifest) -> dict[str, str]:
    """What each stage that ran has found."""
    counts, model = manifest.counts, manifest.model
    found = {
        "segment": ", ".join(_of_segmenting(manifest)),
        "count": plural(counts.distinct_words, "distinct word"),
        "vocab": f"{counts.vocab_entries:,} entries",
    }
    if model:
        how = "kept" if model.kept else model.origin
        found["train"] = f"{model.algorithm}, {plural(model.size, 'token')}, {how}"
        read = () if "segment" in manifest.stages else _of_segmenting(manifest)
        found["encode"] = ", ".join([*read, *_of_encoding(manifest, model)])
    return {stage: found[stage] for stage in manifest.stages}


def _of_segmenting(manifest: Manifest) -> Iterator[str]:
    counts = manifest.counts
    yield f"{plural(counts.documents, 'document')} in {plural(len(manifest.inputs), 'file')}"
    if whole := sum(account.document == "file" for account in manifest.inputs):
        yield f"{plural(whole, 'file')} read as running text"
    if "segment" in manifest.stages:
        yield plural(counts.words, "word")
    if counts.empty:
        yield f"{counts.empty:,} empty"
    if counts.skipped:
        yield f"{counts.skipped:,} skipped"
    if counts.documents and counts.exact_duplicates is not None:
        yield f"{counts.exact_duplicates / counts.documents:.1%} exact duplicates"
    if manifest.settings.get("dedup", "none") != "none":
        yield f"{plural(counts.dropped_duplicates, 'duplicate')} dropped"


def _of_encoding(manifest: Manifest, model: ModelRecord) -> Iterator[str]:
    counts, tokens = manifest.counts, max(manifest.counts.tokens, 1)
    yield plural(counts.ids, "id")
    if counts.bytes_per_token:
        yield f"{counts.bytes_per_token:.2f} bytes a token"
    if model.has_whole_words or counts.unknown:
        yield f"{counts.unknown / tokens:.2%} <unk>"
    if counts.dropped:
        share = counts.dropped / (counts.tokens + counts.dropped)
        yield f"{plural(counts.dropped, 'word')} dropped ({share:.2%})"
    if manifest.settings["valid_fraction"]:
        yield f"{plural(counts.valid_documents, 'document')} held out"
    begin, end = manifest.frame
    if begin or (end and model.origin != "trained"):
        yield f"each document as {begin or ''}…{end or ''}"


def dataset_lines(manifest: Manifest) -> list[str]:
    """A line for each dataset, if there are several."""

    def described(dataset: DatasetCounts) -> Iterator[str]:
        yield from (plural(dataset.documents, "document"), plural(dataset.bytes, "byte"))
        if dataset.dropped_duplicates:
            yield f"{plural(dataset.dropped_duplicates, 'duplicate')} dropped"
        if dataset.bytes_per_token:
            yield from (
                plural(dataset.tokens, "token"),
                f"{dataset.bytes_per_token:.2f} bytes a token",
            )
            yield f"{dataset.share:.1%} of the training ids"

    lines = [f"{dataset.name}: {', '.join(described(dataset))}" for dataset in manifest.datasets]
    return _first_of(lines) if len(lines) > 1 else []


def audit_lines(manifest: Manifest) -> list[str]:
    """How many learnt tokens are suspect, with the worst of each kind."""
    if not (audit := manifest.audit):
        return []

    def example(lead: str, tokens: list[AuditedToken]) -> str:
        if not tokens:
            return ""
        token = tokens[0]
        place = f", from {token.place}" if token.place else ""
        place = f'; part of "{spelt_out(token.inside)}"{place}' if token.inside else place
        return f'{lead} "{spelt_out(token.text)}" ({plural(token.uses, "use")}{place})'

    return [
        f"Audit of {plural(audit.tokens, 'learnt token')}"
        f"{example(': the longest in bytes is', audit.longest)}.",
        f"  Used {RARE}: {audit.rare:,}{example(', such as', audit.rarest)}.",
        f"  From {NARROW}: {audit.narrow:,}{example(', such as', audit.narrowest)}.",
    ]


def _of_vocabulary_size(manifest: Manifest) -> Iterator[str]:
    audit, model = manifest.audit, manifest.model
    if audit and model and audit.supported is not None:
        name = "vocab_size" if model.origin == "trained" else "add_tokens"
        step = 10 ** max(len(str(audit.supported)) - 3, 0)
        yield (
            f"The vocabulary is too large for this corpus: {audit.rare / audit.tokens:.0%} of its "
            f"learnt tokens are used {RARE}. The corpus supports about "
            f"{flag(name)} {audit.supported // step * step}."
        )


def remarks(manifest: Manifest) -> list[str]:
    """What the user should know besides."""
    problems = [
        f"{account.source}:{problem.line}: {problem.action}: {problem.reason}"
        for account in manifest.inputs
        for problem in account.problems
    ]
    skipped = [passed_over(manifest.skipped_files.items())] if manifest.skipped_files else []
    lines = [*skipped, *_first_of(problems), *manifest.notices, *_of_vocabulary_size(manifest)]
    if inherited := [_spelt(name, manifest.settings.get(name)) for name in manifest.inherited]:
        lines.append(f"As in the previous run: {' '.join(inherited)}.")
    if drift := manifest.drift:
        lead = "Drift, with dropped words counted" if manifest.counts.dropped else "Drift"
        lines.append(f"{lead}: new text has {_described(drift.new)}; old, {_described(drift.old)}.")
    if manifest.ids_changed:
        lines.append(_of_new_model(manifest))
    return lines


def _of_new_model(manifest: Manifest) -> str:
    settings, origin = manifest.settings, manifest.model and manifest.model.origin
    if origin == "extended" and settings["keep_model"] and not settings["retrain"]:
        return (
            "The model is extended. Every old id is kept, and the new shards may use the new ones."
        )
    advice = "" if settings["keep_model"] else " --keep-model keeps ids stable."
    return (
        f"The model is new, so ids differ from the previous run's: do not mix their shards.{advice}"
    )


def _spelt(name: str, value: object) -> str:
    if "." in name:  # A dataset's.
        return name
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    return " ".join(
        f"{flag(name)} {one}" for one in (value if isinstance(value, list) else [value])
    )


def _first_of(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_LISTED:
        return lines
    rest = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], f"... and {rest:,} more: see manifest.json"]


def _described(usage: Compression) -> str:
    return (
        f"{usage.bytes_per_token:.2f} bytes a token and {usage.unknown_share:.2%} unknown "
        f"in {plural(usage.documents, 'document')}"
    )
