"""The order of the stages: raw text to a finished run."""

from tokenizer_core.runs.history import RunOnDisk
from tokenizer_core.runs.losses import refuse_losses
from tokenizer_core.runs.preparing import Prepared
from tokmill.tasks.count import Counted, count, count_from_table
from tokmill.tasks.dashboard import Dashboard
from tokmill.tasks.encode import encode, pack
from tokmill.tasks.publish import Outputs
from tokmill.tasks.runner import Runner, running
from tokmill.tasks.segment import segment
from tokmill.tasks.train import TRAIN, take_over, train
from tokmill.tasks.upload import upload
from tokmill.tasks.vocab import CHOOSE_VOCAB, vocab
from tokmill.tasks.watching import Watcher


def run_stages(prepared: Prepared, watcher: Watcher, dashboard: Dashboard) -> RunOnDisk:
    """Call inside a flow."""
    outputs, settings = Outputs(prepared), prepared.settings
    with running(prepared.store, settings, prepared.redo, watcher, dashboard) as runner:
        _run_each(runner, prepared, outputs, dashboard)
    run = outputs.publish(runner.tallies, runner.used)
    if settings.publish:
        upload(run, settings.publish)
    return run


def _run_each(runner: Runner, prepared: Prepared, outputs: Outputs, dashboard: Dashboard) -> None:
    settings, (recipe, kept, imported, _) = prepared.settings, prepared.model
    chunks = segment(runner, prepared.inputs, recipe.rules)
    if (
        (standing := prepared.memory.standing)
        and settings.keep_model
        and not settings.allow_shrinking
    ):
        refuse_losses(runner.store, standing.manifest, chunks)
    outputs.add_segmented(chunks)
    if not settings.reaches("count"):
        return

    if settings.counts and not kept:
        frequencies = count_from_table(
            runner,
            settings.counts,
            settings.word_list_encoding,
            recipe.rules,
            settings.on_error != "stop",
        )
        counted = Counted(frequencies, frequencies.stored, {})
    else:
        shares = {} if kept else settings.tokenizer_shares
        counted = count(runner, chunks, settings.valid_fraction, shares, settings.min_freq)
    outputs.add_frequencies(counted.frequencies)
    dashboard.show_words(counted.frequencies.found.top_words)
    if not settings.reaches("vocab"):
        return

    if kept:
        (table,) = runner.reuse(CHOOSE_VOCAB, [kept.vocab])
    else:
        table = vocab(runner, counted.for_training, recipe)
    outputs.add_vocab(table)
    if not settings.reaches("train"):
        return

    if kept:
        (model,) = runner.reuse(TRAIN, [kept.model])
    elif imported:
        model = take_over(runner, imported)
    else:
        model = train(runner, table, chunks, recipe, counted.weights)
    outputs.add_model(model)
    if not settings.reaches("encode"):
        return

    encoded = encode(runner, chunks, model.stored, model.found.hash, settings)
    outputs.add_shards(encoded, pack(runner, encoded, settings) if settings.packs else None)
