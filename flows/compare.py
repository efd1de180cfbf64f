"""The comparison: several tokenizers from one segmenting and counting, scored on unseen text."""

import json
from contextlib import closing
from pathlib import Path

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
from tokenizer_core.reporting.compare_page import Comparison, Row, write_comparison
from tokenizer_core.settings.comparing import CompareSettings
from tokenizer_core.settings.run import Settings
from tokenizer_core.stages.plan import Plan
from tokenizer_core.stages.segmenting import accounts_of
from tokenizer_core.stages.summary import plural
from tokenizer_core.storage.manifest import Input, SegmentedChunk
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
            trained, inputs = _score_trained(runner, settings.candidates, exam)
        comparison = Comparison(
            plan.store.out / "runs" / "compare",  # Under runs, it is never taken for input.
            trained + existing,
            _scored_on(settings, exam),
            _notices(runner, settings, files, _bad_records(settings, inputs, exam)),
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

    def named(label: str, sources: Sources, pieces: Path, **changes: str) -> Stored | None:
        if not sources.files:
            return None
        chunks = plan_chunks(
            sources.files, reading.model_copy(update=changes), pieces, plan.workers
        )
        return sampled(label, chunks, 0, f"--{label} {sources.files[0].path}: holds no words.")

    held_out = named("held-out", files.held_out, plan.store.held_out_pieces)
    if settings.inputs and not held_out:
        fault = (
            f"--valid-fraction {settings.chosen_fraction} holds out no words of this input. "
            "Raise it, or name text to score on with --held-out."
        )
        chunks = plan.start_reading().result()
        held_out = sampled("validation split", chunks, settings.chosen_fraction, fault)
    gold = named("gold", files.gold, plan.store.gold_pieces, document="line")
    return Exam(held_out, gold, rules_of(settings.word_cutting))


def _score_existing(runner: Runner, files: Files, exam: Exam) -> list[Row]:
    store, here = runner.plan.store, f"{starting_folder()}/"
    named = files.tokenizers.items()
    jobs = [score_job(store, name.removeprefix(here), path, None, exam) for name, path in named]
    scored = zip(jobs, runner.run("encode", jobs), strict=True)
    return [_row(job.label, False, scores) for job, scores in scored]


def _score_trained(
    runner: Runner, candidates: list[Settings], exam: Exam
) -> tuple[list[Row], list[Input]]:
    """The scores, and what became of the input, which every segmenter reads alike."""
    counted: dict[Rules, tuple[list[SegmentedChunk], Stored]] = {}
    largest: Stored | None = None
    chunks: list[SegmentedChunk] = []
    jobs = []
    for settings in reversed(candidates):
        is_prefix = settings.byte_level and not settings.chosen_phrase_share
        label = f"{settings.algorithm} {settings.vocab_size or ''}".strip()
        if is_prefix and largest:
            jobs.append(score_job(runner.plan.store, label, largest, settings.chosen_size, exam))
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
    rows = [_row(settings.algorithm, True, scores) for settings, scores in scored]
    return rows, accounts_of(runner.plan.store, chunks)


def _row(name: str, trained: bool, scores: Stored) -> Row:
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


def _bad_records(settings: CompareSettings, inputs: list[Input], exam: Exam) -> int:
    # A validation split is of the input, whose records must not be counted twice.
    others = [exam.gold, exam.held_out if settings.held_out else None]
    in_others = sum(texts.facts["skipped"] for texts in others if texts)
    return sum(account.skipped for account in inputs) + in_others


def _notices(
    runner: Runner, settings: CompareSettings, files: Files, bad_records: int
) -> list[str]:
    notices = [notice for stored in runner.used for notice in stored.facts.get("notices", ())]
    skipped = runner.plan.skipped_files | dict(files.held_out.skipped) | dict(files.gold.skipped)
    if skipped:
        path, reason = next(iter(skipped.items()))
        notices.append(f"{plural(len(skipped), 'file')} skipped, as {path}: {reason}.")
    if bad_records:
        notices.append(f"{plural(bad_records, 'bad record')} skipped.")
    if settings.tokenizers and settings.inputs and not settings.held_out:
        notices.append(
            "An existing tokenizer that was trained on all of this input has seen the text that "
            "it is scored on. --held-out names other text."
        )
    return list(dict.fromkeys(notices))
