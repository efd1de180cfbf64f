"""`tokmill export`."""

from pathlib import Path

import click

from tokenizer_core.files.home import with_home
from tokenizer_core.formats import MAIN_FILES, ExportFormat
from tokmill.cli.terminal import announce_compiling, say, tell
lazy from tokenizer_core.formats.exporting import export_model
lazy from tokenizer_core.formats.loading import open_tokenizer


@click.command()
@click.argument("model")
@click.option(
    "--format", required=True, type=click.Choice(list(MAIN_FILES)), help="The tool to write for."
)
@click.option(
    "--to",
    required=True,
    type=click.Path(path_type=Path),
    help="A folder; or the file itself, ending in .json, .tiktoken, .model or .txt.",
)
def export(model: str, format: ExportFormat, to: Path) -> None:
    """Write MODEL for another tool, with exactly the same ids, and list the files.

    MODEL is a run's output folder, a model's folder or file, or a Hugging Face hub name.
    A model that the format cannot hold is refused, with the settings that would work.
    """
    announce_compiling()
    files, notices = export_model(open_tokenizer(model).model, format, with_home(to))
    for notice in notices:
        tell(notice)
    for path in files:
        say(str(path))
