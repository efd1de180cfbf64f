"""The comparison: several tokenizers from one segmenting and counting, scored on unseen text."""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

from prefect import flow
from prefect.runtime import flow_run
from pydantic import WithJsonSchema

from tokenizer_core.algorithms.recipe import Recipe
from tokenizer_core.errors import TokmillError, plural
from tokenizer_core.evaluation.by_dataset import DatasetScores
from tokenizer_core.evaluation.inputs import FOUND, Files, find_files
from tokenizer_core.evaluation.recommending import Candidate
from tokenizer_core.evaluation.scores import Scores
from tokenizer_core.reading.chunks import plan_chunks
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.sources import Sources
from tokenizer_core.reporting.compare_page import Comparison, Entry, write_comparison
from tokenizer_core.runs.history import COMPARISON
from tokenizer_core.runs.inputs import Inputs
from tokenizer_core.runs.manifest import Input, SegmentedChunk
from tokenizer_core.runs.preparing import prepare
from tokenizer_core.runs.stage_files import Selection, accounts_of
from tokenizer_core.runs.store import Stored
from tokenizer_core.settings.comparing import NOT_COMPARED, PLURALS, CompareSettings
from tokenizer_core.settings.run import Settings
from tokenizer_core.text.dictionary import rules_of
from tokenizer_core.text.rules import Rules
from tokmill.flows.caller import CALLER, Caller
from tokmill.flows.forms import form_of, named_in
from tokmill.flows.served import FLOW_OPTIONS, checked, name_given, starting_folder, tell_outcome
from tokmill.tasks.cached import Job, Result
from tokmill.tasks.count import Counted, count
from tokmill.tasks.dashboard import Dashboard
from tokmill.tasks.dedup import deduplicated
from tokmill.tasks.publish import notices_in
from tokmill.tasks.runner import Runner, running
from tokmill.tasks.score import (
    SCORE,
    Drawing,
    SampleFound,
    ScoresFound,
    Selected,
    TestTexts,
    sample_texts,
    score_job,
)
from tokmill.tasks.segment import chunks_of, segment
from tokmill.tasks.train import train
from tokmill.tasks.vocab import vocab
from tokmill.tasks.watching import Watcher

_MOST_APART = 20  # More plain inputs, as from a shell's glob, are scored as one dataset.
Given = CompareSettings | dict[str, Any]
Form = Annotated[Given, WithJsonSchema(form_of(CompareSettings, (*NOT_COMPARED, *PLURALS)))]


def _run_name() -> str:
    out = named_in(CompareSettings, flow_run.parameters["settings"]).get("out")
    return name_given() or f"compare → {Path(str(out)).name}"


@flow(name="tokmill-compare", flow_run_name=_run_name, **FLOW_OPTIONS)
def compare(settings: Form) -> Comparison:
    """Train each algorithm at each size, and score those and existing tokenizers on unseen text."""
    # Dask is sent this function with the globals that it names, and no ContextVar can be sent.
    return _compare(settings)


def _compare(given: Given) -> Comparison:
    with ExitStack() as stack:
        if caller := CALLER.get():
            settings, files = caller.settings, FOUND.get() or find_files(caller.settings)
        else:
            settings = checked(CompareSettings, named_in(CompareSettings, given))
            files, prepared = find_files(settings), prepare(settings.reading_run, wait=True)
            caller = Caller(settings, stack.enter_context(closing(prepared)), Watcher())
        prepared, watcher = caller.prepared, caller.watcher
        store, inputs = prepared.store, prepared.inputs
        dashboard = stack.enter_context(Dashboard(store, watcher))
        caller.run_id = dashboard.run_id
        watcher.linked(dashboard.url)
        with running(store, prepared.settings, None, watcher, dashboard) as runner:
            texts = _sample(runner, inputs, settings, files)
            # These first, so that a damaged one is found before any training.
            existing = _score_existing(runner, settings, files, texts)
            trained, accounts = _score_trained(runner, inputs, settings.candidates, texts)
        notices = Recipe(settings.word_cutting).notices + notices_in(runner.used)
        notices += _notices(settings, inputs, files, _bad_records(settings, accounts, texts))
        folder, scored_on = store.out / COMPARISON, _scored_on(settings, texts)
        comparison = Comparison(folder, trained + existing, bool(texts.gold), scored_on, notices)
        write_comparison(comparison)
        caller.result = comparison
        dashboard.show_comparison(comparison)
    tell_outcome(flow_run.name, "Completed", comparison.folder)
    return comparison


def _sample(runner: Runner, inputs: Inputs, settings: CompareSettings, files: Files) -> TestTexts:
    def sampled(
        label: str, chunks: list[Selected], drawing: Drawing, fault: str
    ) -> Result[SampleFound]:
        texts = sample_texts(runner, label, chunks, drawing)
        if not texts.found.has_words:
            raise TokmillError(fault)
        return texts

    def drawing_of(found: list[SourceFile]) -> Drawing:
        names = list(dict.fromkeys(file.dataset for file in found))
        if len(names) > _MOST_APART:
            names = [dataset.name for dataset in settings.datasets if dataset.name in names]
        return Drawing(settings.held_out_size, settings.seed, names)

    def named(label: str, found: Sources, parts: Path) -> Result[SampleFound] | None:
        if not found.files:
            return None
        chunks = plan_chunks(found.files, parts, runner.workers)
        fault = f"--{label} {found.files[0].path}: holds no words."
        whole = [(chunk, Selection(0)) for chunk in chunks]
        return sampled(label, whole, drawing_of(found.files), fault)

    held_out, training = named("held-out", files.held_out, runner.store.held_out_parts), None
    gold = named("gold", files.gold, runner.store.gold_parts)
    if settings.has_text:
        chunks, split = _selected(runner, inputs), drawing_of(inputs.files)
        fault = (
            f"--valid-fraction {settings.chosen_fraction} holds out no words of this input. "
            "Raise it, or name text to score on with --held-out."
        )
        held_out = held_out or sampled(
            "validation split", chunks, split._replace(validation=True), fault
        )
        drawing = split._replace(size=settings.bigram_size)
        training = sample_texts(runner, "training split", chunks, drawing)
    return TestTexts(held_out, gold, training, rules_of(settings.word_cutting))


def _selected(runner: Runner, inputs: Inputs) -> list[Selected]:
    """All are scored on one text, so its near-duplicates go by the first model's words."""
    run, chunks = inputs.settings, chunks_of(runner, inputs)
    if run.dedup == "none":
        return [(chunk, Selection(run.valid_fraction)) for chunk in chunks]
    read = zip(chunks, _read(runner, inputs, run, Recipe(run).rules), strict=True)
    return [(chunk, Selection.of(runner.store, one, run.valid_fraction)) for chunk, one in read]


def _read(runner: Runner, inputs: Inputs, run: Settings, rules: Rules) -> list[SegmentedChunk]:
    chunks = segment(runner, inputs, rules)
    return chunks if run.dedup == "none" else deduplicated(runner, chunks, run, rules).chunks


def _score_existing(
    runner: Runner, settings: CompareSettings, files: Files, texts: TestTexts
) -> list[Entry]:
    store, here = runner.store, f"{starting_folder()}/"
    named, taken = files.tokenizers.items(), {run.algorithm for run in settings.candidates}
    jobs = []
    for name, path in named:
        label = name.removeprefix(here)
        jobs.append(score_job(store, "./" * (label in taken) + label, path, None, texts))
    entries = []
    for (name, path), job, result in zip(named, jobs, runner.run(SCORE, jobs), strict=True):
        # An output folder's name would come to mean its next model.
        source = str(path) if (Path(name) / "latest").exists() else name
        can_run = settings.has_text and result.found.has_end_token
        entries.append(
            _entry(job.label, result.found, settings.run_with(source) if can_run else None)
        )
    return entries


def _score_trained(
    runner: Runner, inputs: Inputs, candidates: list[Settings], texts: TestTexts
) -> tuple[list[Entry], list[Input]]:
    """The scores, and what became of the input, which every segmenter reads alike."""
    counted: dict[Rules, tuple[list[SegmentedChunk], Counted]] = {}
    largest: Stored | None = None
    chunks: list[SegmentedChunk] = []
    jobs: list[Job] = []
    for settings in reversed(candidates):
        recipe, name = Recipe(settings), _name(settings, candidates)
        is_prefix = settings.byte_level and not (recipe.reads_corpus or settings.ban_tokens)
        if is_prefix and largest:
            jobs.insert(0, score_job(runner.store, name, largest, settings.chosen_size, texts))
            continue
        if recipe.rules not in counted:
            chunks = _read(runner, inputs, settings, recipe.rules)
            how = settings.valid_fraction, settings.tokenizer_shares, settings.min_freq
            counted[recipe.rules] = chunks, count(runner, chunks, *how)
        chunks, (_, frequencies, weights, _) = counted[recipe.rules]
        try:
            table = vocab(runner, frequencies, recipe)
            model = train(runner, table, chunks, recipe, weights).stored
        except TokmillError as error:
            raise TokmillError(f"{settings.algorithm}: {error}") from None
        largest = model if is_prefix else largest
        jobs.insert(0, score_job(runner.store, name, model, None, texts))
    scored = zip(candidates, jobs, runner.run(SCORE, jobs), strict=True)
    entries = [_entry(job.label, result.found, run) for run, job, result in scored]
    return entries, accounts_of(runner.store, chunks)


def _name(run: Settings, candidates: list[Settings]) -> str:
    """As much as tells it from the others."""
    has_sizes = any(other.vocab_size != run.vocab_size for other in candidates)
    size, share = f" {run.chosen_size:,}", f" superwords {run.superword_share}"
    return run.algorithm + size * has_sizes + share * bool(run.superword_share)


def _entry(name: str, found: ScoresFound, run: Settings | None) -> Entry:
    datasets = [DatasetScores(*fields) for fields in found.datasets]
    share = run.superword_share if run and not run.tokenizer else None
    trained = share is not None
    candidate = Candidate(
        name, found.identity, found.algorithm, trained, Scores(**found.scores), datasets, share
    )
    return Entry(candidate, run, json.loads(found.passages))


def _scored_on(settings: CompareSettings, texts: TestTexts) -> str:
    def described(found: SampleFound) -> str:
        return f"{plural(found.documents, 'document')} ({found.bytes:,} bytes)"

    gold = texts.gold and f"{described(texts.gold.found)} of gold words"
    scored = gold
    if texts.held_out:
        source = "held-out text" if settings.held_out else "the validation split"
        judge = gold or "the words segmenter"
        scored = f"{described(texts.held_out.found)} of {source}; boundaries by {judge}"
    if not texts.training:
        return f"Scored on {scored}. The bigram model is cross-validated on the same text."
    size = texts.training.found.bytes
    return f"Scored on {scored}. The bigram model learnt from {size:,} bytes of the training text."


def _bad_records(settings: CompareSettings, accounts: list[Input], texts: TestTexts) -> int:
    # A validation split is of the input, whose records must not be counted twice.
    others = [texts.gold, texts.held_out if settings.held_out else None]
    in_others = sum(result.found.skipped for result in others if result)
    return sum(account.skipped for account in accounts) + in_others


def _notices(
    settings: CompareSettings, inputs: Inputs, files: Files, bad_records: int
) -> list[str]:
    notices = []
    skipped = inputs.skipped_files | dict(files.held_out.skipped) | dict(files.gold.skipped)
    if skipped:
        path, reason = next(iter(skipped.items()))
        notices.append(f"{plural(len(skipped), 'file')} skipped, as {path}: {reason}.")
    if bad_records:
        notices.append(f"{plural(bad_records, 'bad record')} skipped.")
    if settings.gold and any(run.segmenter_model for run in settings.candidates):
        notices.append(
            "If --segmenter-model learnt from the --gold text, that flatters its boundaries."
        )
    if settings.has_text and settings.held_out:
        notices.append(
            "The bigram model learnt from the input. On held-out text of another kind, such as "
            "another language, bits per byte favours short tokens."
        )
    if settings.tokenizers and settings.has_text and not settings.held_out:
        notices.append(
            "An existing tokenizer that was trained on all of this input has seen the text that "
            "it is scored on. --held-out names other text."
        )
    return notices
