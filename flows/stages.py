"""The order of the stages: raw text to a finished run."""

from tokenizer_core.formats.shards.layout import Stamp
from tokenizer_core.runs.history import RunOnDisk
from tokenizer_core.runs.losses import refuse_losses
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.preparing import Prepared
from tokmill.tasks.cached import Result
from tokmill.tasks.count import Counted, count, count_from_table
from tokmill.tasks.dashboard import Dashboard
from tokmill.tasks.encode import Coder, encode_input, encode_words
from tokmill.tasks.publish import Outputs
from tokmill.tasks.runner import Runner, running
from tokmill.tasks.segment import as_read, chunks_of, segment
from tokmill.tasks.shards import lay_out
from tokmill.tasks.train import TRAIN, ModelFound, take_over, train
from tokmill.tasks.upload import upload
from tokmill.tasks.vocab import CHOOSE_VOCAB, vocab
from tokmill.tasks.watching import Watcher


def run_stages(prepared: Prepared, watcher: Watcher, dashboard: Dashboard) -> RunOnDisk:
    """Call inside a flow."""
    settings = prepared.settings
    with running(prepared.store, settings, prepared.redo, watcher, dashboard) as runner:
        outputs = Outputs(prepared, runner.flusher)
        _run_each(runner, prepared, outputs, dashboard)
    run = outputs.publish(runner.tallies, runner.used)
    if settings.publish:
        upload(run, settings.publish)
    return run


def _run_each(runner: Runner, prepared: Prepared, outputs: Outputs, dashboard: Dashboard) -> None:
    settings, source = prepared.settings, prepared.model
    recipe, kept, chunks = source.recipe, source.kept, []
    if settings.makes_words:
        chunks = segment(runner, prepared.inputs, recipe.rules)
        _add_chunks(prepared, outputs, chunks)
        if not settings.reaches("count"):
            return

        counted = _count(runner, prepared, chunks)
        outputs.add_frequencies(counted)
        dashboard.show_words(counted.frequencies.found.top_words)
        if not settings.reaches("vocab"):
            return

        if kept and kept.vocab:
            (table,) = runner.reuse(CHOOSE_VOCAB, [kept.vocab])
        else:
            table = vocab(runner, counted.for_training, recipe)
        outputs.add_vocab(table)
        if not settings.reaches("train"):
            return

    if kept:
        (model,) = runner.reuse(TRAIN, [kept.model])
    elif source.imported:
        model = take_over(runner, source.imported)
    else:
        model = train(runner, table, chunks, recipe, counted.weights)
    outputs.add_model(model)
    if settings.reaches("encode"):
        _encode(runner, prepared, outputs, chunks, model)


def _add_chunks(prepared: Prepared, outputs: Outputs, chunks: list[SegmentedChunk]) -> None:
    settings, standing = prepared.settings, prepared.memory.standing
    if standing and settings.keep_model and not settings.allow_shrinking:
        refuse_losses(prepared.store, standing.manifest, chunks)
    outputs.add_chunks(chunks)


def _count(runner: Runner, prepared: Prepared, chunks: list[SegmentedChunk]) -> Counted:
    settings, source, standing = prepared.settings, prepared.model, prepared.memory.standing
    if settings.counts and not source.kept:
        table = settings.counts, settings.word_list_encoding
        found = count_from_table(runner, *table, source.recipe.rules, settings.on_error != "stop")
        return Counted(found, found.stored, {})
    shares = {} if source.kept else settings.tokenizer_shares
    earlier = standing.manifest.cache.summing if standing else None
    return count(runner, chunks, settings.valid_fraction, shares, settings.min_freq, earlier)


def _encode(
    runner: Runner,
    prepared: Prepared,
    outputs: Outputs,
    segmented: list[SegmentedChunk],
    model: Result[ModelFound],
) -> None:
    settings, found = prepared.settings, model.found
    stamp = Stamp(model_hash=found.hash, vocab_size=found.size)
    coder = Coder(model.stored, stamp, settings.traits.whole_words)
    if settings.encodes_input:
        with runner.stage("encode"):
            chunks = chunks_of(runner, prepared.inputs)
        encoded = encode_input(runner, chunks, coder, settings)
        if not settings.makes_words:
            made = [result.stored for result in encoded]
            _add_chunks(prepared, outputs, as_read(prepared.inputs, chunks, made))
    else:
        encoded = encode_words(runner, segmented, prepared.model.recipe.rules, coder, settings)
    outputs.add_ids(encoded)
    outputs.add_shards(lay_out(runner, encoded, stamp, settings))
