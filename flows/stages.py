"""The order of the stages: raw text to a finished run."""

from tokenizer_core.runs.history import RunOnDisk
from tokenizer_core.runs.losses import refuse_losses
from tokenizer_core.runs.preparing import Prepared
from tokmill.tasks.count import count, count_from_table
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
    else:
        frequencies = count(runner, chunks, settings.valid_fraction)
    outputs.add_frequencies(frequencies)
    dashboard.show_words(frequencies.found.top_words)
    if not settings.reaches("vocab"):
        return

    if kept:
        (table,) = runner.reuse(CHOOSE_VOCAB, [kept.vocab])
    else:
        table = vocab(runner, frequencies.stored, recipe)
    outputs.add_vocab(table)
    if not settings.reaches("train"):
        return

    if kept:
        (model,) = runner.reuse(TRAIN, [kept.model])
    else:
        model = take_over(runner, imported) if imported else train(runner, table, chunks, recipe)
    outputs.add_model(model)
    if not settings.reaches("encode"):
        return

    encoded = encode(runner, chunks, model.stored, model.found.hash, settings)
    ids = [result.stored for result in encoded]
    outputs.add_shards(encoded, pack(runner, ids, settings) if settings.packs else None)
