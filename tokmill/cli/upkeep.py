"""`tokmill verify` and `tokmill clean`."""

from pathlib import Path

import click

from tokenizer_core.errors import TokmillError, plural
from tokmill.cli.terminal import say
lazy from tokenizer_core.runs import history
lazy from tokenizer_core.runs.verifying import verify_run


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
def verify(folder: Path) -> None:
    """Check the hashes, counts and ids of DIR/latest, or of the run that DIR is."""
    checked, faults = verify_run(folder)
    if faults:
        raise TokmillError(
            "\n".join(["this run is damaged. Run tokmill again to mend it.", *faults])
        )
    say(f"Whole: {', '.join(checked)}.")


@click.command()
@click.argument("out", type=Path, metavar="DIR")
@click.option(
    "--keep", type=click.IntRange(1), default=3, metavar="N", help="Runs to keep. Default: 3."
)
def clean(out: Path, keep: int) -> None:
    """Remove old runs from DIR, and whatever no kept or open run uses."""
    done = history.clean(out, keep)
    say(
        f"Removed {plural(done.removed, 'run')} and freed {done.freed_bytes / 1e6:,.1f} MB. "
        f"Kept {done.kept}" + f", {done.still_open} only because open" * bool(done.still_open) + "."
    )
