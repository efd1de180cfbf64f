"""Messages for people. File names and corpus text are shown, never obeyed by the terminal."""

import re

import click

lazy from tokenizer_core.kernels.cache import compiled_before

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str) -> None:
    """A result, on stdout."""
    click.echo(printable(text))


def tell(text: str) -> None:
    """Progress, a notice or an error, on stderr."""
    click.echo(printable(text), err=True)


def announce_compiling() -> None:
    if not compiled_before():
        tell(
            "First use: compiling for this machine, which takes a while. It is kept for next time."
        )
