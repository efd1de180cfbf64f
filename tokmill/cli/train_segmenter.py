"""`tokmill train-segmenter`."""

import json
import warnings
from pathlib import Path
from typing import Any

import click

from tokenizer_core.errors import TokmillNotice, plural
from tokenizer_core.files.home import with_home
from tokmill.cli.line_by_line import READING
from tokmill.cli.options import given, json_flag, setting_flags
from tokmill.cli.terminal import announce_compiling, say, tell
lazy from tokenizer_core.api.segmenter import Segmenter
lazy from tokenizer_core.text.learnt_file import refuse_to_replace


@click.command("train-segmenter")
@click.argument("gold", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--to", required=True, type=click.Path(path_type=Path), help="The file to write.")
@json_flag
@setting_flags(name for name in READING if name != "document")
def train_segmenter(gold: tuple[Path, ...], to: Path, as_json: bool, **flags: Any) -> None:
    """Learn to cut Chinese as GOLD does, and write a file for --segmenter-model.

    GOLD is files or folders with lines of words parted by spaces, such as the corrected output of
    `tokmill segment`. It prints the F1 on a tenth of the lines, by a model of the others. The model
    that it writes has learnt from all.
    """
    to = with_home(to)
    refuse_to_replace(to)
    announce_compiling()
    with warnings.catch_warnings():
        warnings.simplefilter("always", TokmillNotice)
        warnings.showwarning = lambda message, *_: tell(str(message))
        segmenter = Segmenter.train(list(gold), **given(flags))
    segmenter.save(to)
    scores = segmenter.held_out
    if as_json:
        click.echo(json.dumps({"file": str(to), "held_out": scores and scores._asdict()}))
        return
    if scores:
        say(
            f"F1 on {plural(scores.lines, 'held-out line')}: learnt {scores.learnt:.1f}, "
            f"words {scores.words:.1f}, jieba {scores.jieba:.1f}"
        )
    else:
        say("No F1: it takes ten distinct lines to hold one out.")
    say(f"Wrote {to}")
