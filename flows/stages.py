"""The order of the stages: raw text to a finished run."""

from tokenizer_core.formats.shards.layout import Stamp
from tokenizer_core.runs.encoding_plan import IdsFound
from tokenizer_core.runs.history import RunOnDisk
from tokenizer_core.runs.losses import refuse_losses
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.preparing import Prepared
from tokmill.tasks.audit import audit
from tokmill.tasks.cached import Result
from tokmill.tasks.count import Counted, count, count_from_table
from tokmill.tasks.dashboard import Dashboard
from tokmill.tasks.dedup import deduplicated, signed_input
from tokmill.tasks.encode import Coder, encode_input, encode_words
from tokmill.tasks.publish import Outputs
from tokmill.tasks.runner import Runner, running
from tokmill.tasks.segment import as_read, chunks_of, segment
from tokmill.tasks.shards import lay_out
from tokmill.tasks.train import TRAIN, take_over, train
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
        chunks = _read(runner, prepared, outputs, segment(runner, prepared.inputs, recipe.rules))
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
    stamp = Stamp(model_hash=model.found.hash, vocab_size=model.found.size)
    audits = bool(chunks) and settings.learns_subwords_from_text
    coder = Coder(model.stored, stamp, source.subsamples, audits)
    if settings.reaches("encode"):
        encoded = _encode(runner, prepared, outputs, chunks, coder)
        outputs.add_ids(encoded)
        outputs.add_shards(lay_out(runner, encoded, stamp, settings))
    elif audits:
        encoded = encode_words(runner, chunks, recipe.rules, coder, settings)
    if audits:
        outputs.add_audit(audit(runner, model.stored, chunks, encoded))


def _read(
    runner: Runner, prepared: Prepared, outputs: Outputs, chunks: list[SegmentedChunk]
) -> list[SegmentedChunk]:
    """What follows the first reading of the input. The chunks come back with their duplicates."""
    settings, standing = prepared.settings, prepared.memory.standing
    if standing and settings.keep_model and not settings.allow_shrinking:
        refuse_losses(prepared.store, standing.manifest, chunks)
    duplicates = deduplicated(runner, chunks, settings, prepared.model.recipe.rules)
    outputs.add_chunks(duplicates)
    return duplicates.chunks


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
    runner: Runner, prepared: Prepared, outputs: Outputs, read: list[SegmentedChunk], coder: Coder
) -> list[Result[IdsFound]]:
    settings, inputs, rules = prepared.settings, prepared.inputs, prepared.model.recipe.rules
    if not settings.encodes_input:
        return encode_words(runner, read, rules, coder, settings)
    if not read and settings.dedup != "none":
        read = _read(runner, prepared, outputs, signed_input(runner, inputs, rules))
    with runner.stage("encode"):
        chunks = chunks_of(runner, inputs)
    encoded = encode_input(runner, chunks, read, coder, settings)
    if not read:
        _read(runner, prepared, outputs, as_read(inputs, chunks, [one.stored for one in encoded]))
    return encoded
