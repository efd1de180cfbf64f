"""Flags made from the settings model, and settings made from flags and a TOML file."""

from collections.abc import Callable, Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import click

from tokenizer_core.settings.base import flag
from tokenizer_core.settings.config import anchored, read_config
from tokenizer_core.settings.run import Settings

F = TypeVar("F", bound=Callable[..., Any])
_METAVARS = {int: "N", float: "X", Path: "PATH", str: "TEXT"}
_FIRST = ("out", "algorithm", "segmenter", "vocab_size", "workers", "until")
EVERY_FLAG = [*_FIRST, *(n for n in Settings.model_fields if n not in (*_FIRST, "inputs"))]


def _option(name: str) -> Callable[[F], F]:
    """Values stay text, and None where not given: the model alone parses and checks them."""
    field = Settings.model_fields[name]
    kind: Any = field.annotation
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    text = field.description or ""
    if kind is bool:
        both = f"{flag(name)}/{flag(f'no_{name}')}"
        return click.option(both, default=None, help=text + " Default: on." * bool(field.default))
    if many := get_origin(kind) is list:
        (kind,), text = get_args(kind), f"{text} Repeatable."
    elif not field.is_required() and field.default is not None:
        text += f" Default: {field.default}."
    metavar = "|".join(get_args(kind)) if get_origin(kind) is Literal else _METAVARS[kind]
    return click.option(flag(name), multiple=many, metavar=metavar, help=text)


def setting_flags(names: Iterable[str] = EVERY_FLAG) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for name in reversed(list(names)):
            command = _option(name)(command)
        return command

    return decorate


config_flag = click.option(
    "--config", type=Path, metavar="FILE", help="A TOML file of settings. Flags override it."
)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def given(flags: dict[str, Any], config: Path | None = None) -> dict[str, Any]:
    named = {name: value for name, value in flags.items() if value not in (None, ())}
    return (read_config(config) if config else {}) | anchored(named, Path.cwd())
