"""`tokmill run` and `tokmill stage`."""

import gc
import json
import shlex
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from tokenizer_core.settings.config import out_of, settings_of
from tokenizer_core.settings.run import STAGES, Settings, Stage
from tokmill.cli.options import GroupedHelp, config_flag, given, json_flag, setting_flags
from tokmill.cli.terminal import say, tell
lazy from tokenizer_core.api.run import Run
lazy from tokenizer_core.reporting.summary import audit_lines, dataset_lines, figures, remarks
lazy from tokenizer_core.runs.history import DATA_PATHS
lazy from tokenizer_core.runs.keeping import with_last_run


@click.command(cls=GroupedHelp)
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@config_flag
@json_flag
@setting_flags()
def run(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Take files, folders and globs through segment, count, vocab, train and encode.

    The results are in OUT/latest. Whatever an earlier run left whole there is reused.
    """
    _show(run_in_terminal(settings_of(given(flags, config))), as_json)


@click.command(cls=GroupedHelp)
@click.argument("name", type=click.Choice(STAGES), metavar="STAGE")
@config_flag
@json_flag
@setting_flags()
def stage(name: Stage, config: Path | None, as_json: bool, **flags: Any) -> None:
    """Compute segment, count, vocab, train or encode again, then whatever that changes.

    It starts from the settings and the stored results of the last run in --out.
    """
    values = given(flags, config)
    settings = settings_of(with_last_run(values, out_of(values)))
    _show(run_in_terminal(settings, name), as_json)


def run_in_terminal(settings: Settings, redo: Stage | None = None) -> Run:
    gc.disable()  # Until the imports are done: they make many objects and no garbage.
    try:
        from tokmill.cli.progress import Terminal
        from tokmill.launching import launch

        with closing(Terminal()) as terminal:
            return launch(settings, redo, terminal)
    finally:
        gc.enable()


def _show(run: Run, as_json: bool) -> None:
    folder, manifest = run.folder, run.manifest
    if as_json:
        told = {"stages", "counts", "datasets", "drift", "audit", "ids_changed", "notices"}
        result = manifest.model_dump(mode="json", include=told)
        model_hash = manifest.model and manifest.model.hash
        click.echo(json.dumps(result | {"model_hash": model_hash, "run": str(folder)}))
    else:
        found = figures(manifest)
        for name, tally in manifest.stages.items():
            work = f"{tally.computed:>4} computed {tally.cached:>4} cached {tally.seconds:>6.1f} s"
            say(f"{name:<8}{work}  {found[name]}")
        for line in dataset_lines(manifest) + audit_lines(manifest):
            say(line)
        if (listed := folder / DATA_PATHS["train"]).exists():
            say(f"For Megatron: --data-path $(cat {shlex.quote(str(listed))})")
        say(f"Outputs: {folder.parent.parent / 'latest' if manifest.complete else folder}")
        if url := manifest.settings["publish"]:
            say(f"Published: {url}")
    for line in remarks(manifest):
        tell(line)
