"""The comparison: several tokenizers from one segmenting and counting, scored on unseen text."""

import json
from contextlib import closing
from typing import Any

from prefect import flow
from prefect.utilities.annotations import quote

from flows import steps
from tasks.compare import show_comparison, starting_folder, with_absolute_paths
from tasks.dashboard import Dashboard
from tasks.running import Runner, running
from tasks.served import OUTCOME_HOOKS
from tasks.watching import CALLER, Caller, Watcher
from tokenizer_core.corpus.chunks import Chunk, plan_chunks
from tokenizer_core.corpus.sources import Sources
from tokenizer_core.errors import TokmillError
from tokenizer_core.evaluation.jobs import Exam, sample_job, score_job
from tokenizer_core.evaluation.planning import FOUND, Files, find_files
from tokenizer_core.reporting.compare_page import Comparison, write_comparison
from tokenizer_core.settings.comparing import CompareSettings
from tokenizer_core.settings.run import Settings
from tokenizer_core.stages.plan import Plan
from tokenizer_core.stages.summary import plural
from tokenizer_core.storage.manifest import SegmentedChunk
from tokenizer_core.storage.store import Stored
from tokenizer_core.text.dictionary import rules_of
from tokenizer_core.text.rules import Rules


@flow(
    name="tokmill-compare",
    flow_run_name="compare → {settings.out.name}",
    persist_result=False,
    **OUTCOME_HOOKS,
)
def compare(settings: CompareSettings) -> quote:
    """Train each algorithm at each size, and score those and existing tokenizers on unseen text."""
    # Dask is sent this function with the globals that it names, and no ContextVar can be sent.
    return quote(_compare(settings))


def _compare(settings: CompareSettings) -> Comparison:
    settings = settings if FOUND.get() else with_absolute_paths(settings)
    files = FOUND.get() or find_files(settings)
    plan, watcher = CALLER.get() or Caller(Plan(settings.reading_run, wait=True), Watcher())
    with closing(plan), Dashboard(plan.store) as dashboard:
        watcher.linked(dashboard.url)
        with running(plan, watcher, dashboard) as runner:
            exam = _sample(runner, settings, files)
            # These first, so that a damaged one is found before any training.
            existing = _score_existing(runner, files, exam)
            rows = _score_trained(runner, settings.candidates, exam) + existing
        comparison = Comparison(
            plan.store.out / "runs" / "compare",  # Under runs, it is never taken for input.
            rows,
            _scored_on(settings, exam),
            _notices(runner, settings, files),
        )
        write_comparison(comparison)
        show_comparison(dashboard, comparison)
    return comparison


def _sample(runner: Runner, settings: CompareSettings, files: Files) -> Exam:
    plan, reading = runner.plan, runner.plan.settings.reading

    def sampled(label: str, chunks: list[Chunk], fraction: float, fault: str) -> Stored:
        (texts,) = runner.run("encode", [sample_job(plan.store, label, chunks, fraction, settings)])
        if not texts.facts["has_words"]:
            raise TokmillError(fault)
        return texts

    def named(label: str, sources: Sources, **changes: str) -> Stored | None:
        if not sources.files:
            return None
        rules, scratch = reading.model_copy(update=changes), plan.store.root / label
        chunks = plan_chunks(sources.files, rules, scratch, plan.workers)
        return sampled(label, chunks, 0, f"--{label} {sources.files[0].path}: holds no words.")

    held_out = named("held-out", files.held_out)
    if settings.inputs and not held_out:
        fault = (
            f"--valid-fraction {settings.chosen_fraction} holds out no words of this input. "
            "Raise it, or name text to score on with --held-out."
        )
        chunks = plan.start_reading().result()
        held_out = sampled("validation split", chunks, settings.chosen_fraction, fault)
    return Exam(
        held_out, named("gold", files.gold, document="line"), rules_of(settings.word_cutting)
    )


def _score_existing(runner: Runner, files: Files, exam: Exam) -> list[dict[str, Any]]:
    store, here = runner.plan.store, f"{starting_folder()}/"
    named = files.tokenizers.items()
    jobs = [score_job(store, name.removeprefix(here), path, None, exam) for name, path in named]
    scored = zip(jobs, runner.run("encode", jobs), strict=True)
    return [_row(job.label, False, scores) for job, scores in scored]


def _score_trained(runner: Runner, candidates: list[Settings], exam: Exam) -> list[dict[str, Any]]:
    counted: dict[Rules, tuple[list[SegmentedChunk], Stored]] = {}
    largest: Stored | None = None
    jobs = []
    for settings in reversed(candidates):
        size, is_prefix = (
            settings.chosen_size,
            settings.byte_level and not settings.chosen_phrase_share,
        )
        label = f"{settings.algorithm} {settings.vocab_size or ''}".strip()
        if is_prefix and largest:
            jobs.append(score_job(runner.plan.store, label, largest, size, exam))
            continue
        if (rules := rules_of(settings)) not in counted:
            chunks = steps.segment(runner, rules)
            counted[rules] = chunks, steps.count(runner, chunks)
        chunks, frequencies = counted[rules]
        table = steps.vocab(runner, frequencies, settings)
        try:
            model = steps.train(runner, table, chunks, settings)
        except TokmillError as error:
            raise TokmillError(f"{settings.algorithm}: {error}") from None
        largest = model if is_prefix else largest
        jobs.append(score_job(runner.plan.store, label, model, None, exam))
    scored = zip(candidates, runner.run("encode", jobs[::-1]), strict=True)
    return [_row(settings.algorithm, True, scores) for settings, scores in scored]


def _row(name: str, trained: bool, scores: Stored) -> dict[str, Any]:
    passage = json.loads(scores.facts["passage"])
    return {"tokenizer": name, "trained": trained, **scores.facts, "passage": passage}


def _scored_on(settings: CompareSettings, exam: Exam) -> str:
    def described(texts: Stored) -> str:
        return f"{plural(texts.facts['documents'], 'document')} ({texts.facts['bytes']:,} bytes)"

    gold = exam.gold and f"{described(exam.gold)} of gold words"
    if not exam.held_out:
        return f"Scored on {gold}."
    source = "held-out text" if settings.held_out else "the validation split"
    judge = gold or "the words segmenter"
    return f"Scored on {described(exam.held_out)} of {source}; boundaries by {judge}."


def _notices(runner: Runner, settings: CompareSettings, files: Files) -> list[str]:
    notices = [notice for stored in runner.used for notice in stored.facts.get("notices", ())]
    skipped = [*runner.plan.skipped_files.items(), *files.held_out.skipped, *files.gold.skipped]
    if skipped:
        notices.append(f"{plural(len(skipped), 'file')} skipped, as {': '.join(skipped[0])}.")
    if records := sum(stored.facts.get("skipped", 0) for stored in runner.used):
        notices.append(f"{plural(records, 'bad record')} skipped.")
    if settings.tokenizers and settings.inputs and not settings.held_out:
        notices.append(
            "An existing tokenizer that was trained on all of this input has seen the text that "
            "it is scored on. --held-out names other text."
        )
    return list(dict.fromkeys(notices))
