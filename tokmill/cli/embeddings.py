"""`tokmill embeddings`."""

from pathlib import Path

import click

from tokmill.cli.terminal import announce_compiling, say, tell
lazy from tokenizer_core.formats.loading import open_tokenizer
lazy from tokenizer_core.formats.weights.embeddings import rewrite_embeddings


@click.command()
@click.argument("model")
@click.argument("weights")
@click.option("--to", required=True, type=click.Path(path_type=Path), help="A new folder.")
@click.option("--tokenizer", help="The weights' own tokenizer, if their folder does not hold it.")
def embeddings(model: str, weights: str, to: Path, tokenizer: str | None) -> None:
    """Write a copy of WEIGHTS that fits the extended or shrunk tokenizer MODEL.

    MODEL is a run's output folder, or a model's. WEIGHTS is a folder of safetensors, or a Hugging
    Face hub name. A kept token keeps its row, and a new one starts as the mean of the old tokens
    that spelt it. The new folder holds the tokenizer too, and loads in transformers.
    """
    announce_compiling()
    done = rewrite_embeddings(open_tokenizer(model).model, weights, to, tokenizer)
    for line in done.summary, *done.notices:
        tell(line)
    say(str(done.folder))
