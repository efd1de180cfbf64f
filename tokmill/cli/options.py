"""Flags made from the settings model, and settings made from flags and a TOML file."""

from collections.abc import Callable, Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
from pydantic import BaseModel

from tokenizer_core.settings.base import flag
from tokenizer_core.settings.comparing import CompareSettings
from tokenizer_core.settings.config import anchored, read_config
from tokenizer_core.settings.run import Settings
from tokmill.flows.groups import in_groups

_METAVARS = {int: "N", float: "X", Path: "PATH"}


def _kinds(annotation: Any) -> tuple[bool, Any]:
    """Whether a setting takes many values, and the type of one."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _kinds(parts[0])
    if origin in (list, tuple):
        return True, _kinds(parts[0])[1]
    if origin in (Union, UnionType):
        choices = [_kinds(part) for part in parts if part is not NoneType]
        return any(many for many, _ in choices), choices[0][1]
    return False, annotation


def _has_flag(name: str) -> bool:
    """Inputs are arguments, and a table of settings can only be written in a file."""
    _, kind = _kinds(Settings.model_fields[name].annotation)
    return name != "inputs" and not (isinstance(kind, type) and issubclass(kind, BaseModel))


EVERY_FLAG = list(filter(_has_flag, Settings.model_fields))


def _option[F: Callable[..., Any]](name: str) -> Callable[[F], F]:
    """Values stay text, and None where not given: the model alone parses and checks them."""
    field = Settings.model_fields[name]
    many, kind = _kinds(field.annotation)
    text = field.description or ""
    if kind is bool:
        both = f"{flag(name)}/{flag(f'no_{name}')}"
        return click.option(both, default=None, help=text + " Default: on." * bool(field.default))
    if not field.is_required() and field.default not in (None, [], ()):
        shown = field.default if isinstance(field.default, list | tuple) else [field.default]
        text += f" Default: {', '.join(map(str, shown))}."
    text += " Repeatable." * many
    choices = "|".join(get_args(kind)) if get_origin(kind) is Literal else None
    metavar = choices or _METAVARS.get(kind, "TEXT")
    once = _only_one if kind is Path and not many else None
    return click.option(
        flag(name), name, multiple=many or bool(once), callback=once, metavar=metavar, help=text
    )


def _only_one(
    context: click.Context, option: click.Parameter, paths: tuple[str, ...]
) -> str | None:
    """As --stop-words is repeated, so might --user-dict be, and the first file would be ignored."""
    if len(paths) > 1:
        raise click.BadParameter("it takes one path, and was given several.")
    return paths[0] if paths else None


def setting_flags[F: Callable[..., Any]](names: Iterable[str] = EVERY_FLAG) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for name in reversed(list(names)):
            command = _option(name)(command)
        return command

    return decorate


class GroupedHelp(click.Command):
    """Its --help has the command's own options, then the settings in their groups."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {option.name: option.get_help_record(ctx) for option in self.get_params(ctx)}
        rows = {name: record for name, record in records.items() if name and record}
        settings = Settings.model_fields | CompareSettings.model_fields
        own = {"Options": [name for name in rows if name not in settings]}
        for title, names in (own | in_groups(name for name in rows if name in settings)).items():
            with formatter.section(title):
                formatter.write_dl([rows[name] for name in names])


config_flag = click.option(
    "--config", type=Path, metavar="FILE", help="A TOML file of settings. Flags override it."
)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def given(flags: dict[str, Any], config: Path | None = None) -> dict[str, Any]:
    named = {name: value for name, value in flags.items() if value not in (None, ())}
    return (read_config(config) if config else {}) | anchored(named, Path.cwd())
