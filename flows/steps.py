"""Each stage as a flow sees it: earlier results in, tasks run, results out."""

from tasks.running import Runner
from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.run import Settings
from tokenizer_core.stages.counting import FAN_IN, count_job, merge_jobs, rank_job, table_job
from tokenizer_core.stages.encoding import encode_job, pack_job
from tokenizer_core.stages.results import with_text
from tokenizer_core.stages.segmenting import segment_jobs
from tokenizer_core.stages.training import train_job, vocab_job
from tokenizer_core.storage.manifest import SegmentedChunk
from tokenizer_core.storage.store import Stored
from tokenizer_core.text.rules import Rules


def segment(runner: Runner, rules: Rules) -> list[SegmentedChunk]:
    plan = runner.plan
    with runner.stage("segment") as tally:
        if plan.stored_chunks is not None:
            tally.cached += len(plan.stored_chunks)
            return plan.stored_chunks
        chunks = plan.start_reading().result()
    jobs = segment_jobs(plan.store, chunks, rules, runner.threads_each(len(chunks)))
    segmented = [
        SegmentedChunk(label=chunk.label, continues=chunk.pieces[0].rows_before > 0, stored=stored)
        for chunk, stored in zip(chunks, runner.run("segment", jobs), strict=True)
    ]
    if plan.settings.inputs and not with_text(segmented):
        raise TokmillError(
            f"there is no text in {plan.settings.inputs[0]}: every document is empty or skipped."
        )
    return segmented


def count(runner: Runner, chunks: list[SegmentedChunk]) -> Stored:
    """The frequency table."""
    plan, store, settings = runner.plan, runner.plan.store, runner.plan.settings
    if settings.counts and not plan.kept:
        job = table_job(store, settings.counts, settings.encoding, plan.rules)
        return runner.run("count", [job])[0]
    jobs = [count_job(store, chunk, settings.valid_fraction) for chunk in with_text(chunks)]
    parts = runner.run("count", jobs)
    while len(parts) > FAN_IN:
        parts = runner.run("count", merge_jobs(store, parts))
    return runner.run("count", [rank_job(store, parts)])[0]


def vocab(runner: Runner, frequencies: Stored, settings: Settings) -> Stored:
    if kept := runner.plan.vocab:
        with runner.stage("vocab") as tally:
            tally.cached += 1
        return kept
    return runner.run("vocab", [vocab_job(runner.plan.store, frequencies, settings)])[0]


def train(
    runner: Runner, table: Stored, chunks: list[SegmentedChunk], settings: Settings
) -> Stored:
    plan = runner.plan
    if plan.model:
        with runner.stage("train") as tally:
            tally.cached += bool(plan.kept)
        return plan.model
    corpus = [chunk.stored for chunk in with_text(chunks)]
    return runner.run("train", [train_job(plan.store, table, corpus, settings, plan.base)])[0]


def encode(
    runner: Runner, chunks: list[SegmentedChunk], model: Stored
) -> tuple[list[Stored], Stored | None]:
    """Each chunk's ids, and the shards packed from them if they are not shards already."""
    store, settings, chunks = runner.plan.store, runner.plan.settings, with_text(chunks)
    threads = runner.threads_each(len(chunks))
    encoded = runner.run("encode", [encode_job(store, c, model, settings, threads) for c in chunks])
    if not settings.packs:
        return encoded, None
    return encoded, runner.run("encode", [pack_job(store, encoded, settings)])[0]
