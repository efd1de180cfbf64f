"""Settings as a flow's parameter: the dashboard's form for them, and what that form sends back.

The common settings are keys of the parameter, and each other group is a table in it. The form has
no defaults, or Prefect would send them all, and a setting that was left out would look named.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.base import SettingsGroup
from tokmill.flows.groups import COMMON, TITLES, in_groups

Schema = dict[str, Any]
_FOLDED = {"title": "Leave out", "type": "object", "maxProperties": 0}
_MOST_RECORDED = 200  # A server refuses parameters of many paths.


def form_of(model: type[SettingsGroup], hidden: Collection[str] = ()) -> Schema:
    schema = model.model_json_schema()
    fields = _without_defaults(schema, schema.get("$defs", {}))["properties"]
    groups = in_groups(name for name in fields if name not in hidden)
    shown = {name: fields[name] for name in groups.pop(COMMON)}
    for title, names in groups.items():
        table = _table({name: _three_way(fields[name]) for name in names})
        shown[title] = {
            "title": title.upper(),
            "description": ", ".join(name.replace("_", " ") for name in names).capitalize() + ".",
            # The form opens the first tab unless there is a value, so a group starts folded.
            "anyOf": [_FOLDED, {"title": "Set", **table}],
        }
    return _table(shown) | {
        "required": schema["required"],
        "description": "A setting that is left empty is left out, as on the command line.",
    }


def _table(fields: dict[str, Schema]) -> Schema:
    placed = {name: field | {"position": n} for n, (name, field) in enumerate(fields.items())}
    return {"type": "object", "properties": placed}


def _three_way(field: Schema) -> Schema:
    """A switch would look off where its setting is only left out."""
    if of_each := field.get("items", {}).get("properties"):
        table = _table({name: _three_way(one) for name, one in of_each.items()})
        return field | {"items": field["items"] | table}
    choices = {"enum": [True, False], "x-enum-varnames": ["on", "off"]}
    return field | choices if field.get("type") == "boolean" else field


def _without_defaults(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    """Each default moves to its description, and each reference is filled in."""
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    default = schema.pop("default", None)
    if default is not None and default is not False and default != []:
        words = default if isinstance(default, list) else ["on" if default is True else default]
        told = f"{schema.get('description', '')} Default: {', '.join(map(str, words))}."
        schema["description"] = told.strip()
    if "items" in schema:
        schema["items"] = _without_defaults(schema["items"], definitions)
    if "anyOf" in schema:
        schema["anyOf"] = [_without_defaults(choice, definitions) for choice in schema["anyOf"]]
    if "properties" in schema:
        fields = schema["properties"].items()
        schema["properties"] = {name: _without_defaults(one, definitions) for name, one in fields}
    return schema


def filled_in(model: type[SettingsGroup], named: Mapping[str, Any]) -> dict[str, Any]:
    """The form, holding these values."""
    groups = {
        title: {name: named[name] for name in names if name in named}
        for title, names in in_groups(model.model_fields).items()
    }
    return groups.pop(COMMON) | groups


def named_in(
    model: type[SettingsGroup], sent: BaseModel | Mapping[str, Any], served: Iterable[str] = ()
) -> dict[str, Any]:
    """The settings that a parameter names. A program may give any of them outside its group.

    A `served` setting that was emptied in the form is named, and has its default again.
    """
    if isinstance(sent, BaseModel):
        return sent.model_dump(exclude_unset=True)
    groups = [value or {} for key, value in sent.items() if key in TITLES]
    emptied = {name: model.model_fields[name] for name in served} if groups else {}
    named = {name: field.get_default(call_default_factory=True) for name, field in emptied.items()}
    for group in groups:
        if not isinstance(group, dict):
            raise TokmillError(f"a group of settings must be a table, not {group!r}.")
        named |= group
    return named | {key: value for key, value in sent.items() if key not in TITLES}


def recorded(settings: BaseModel) -> dict[str, Any]:
    """The named settings, for a run's page. A long list ends by saying how many are not shown."""
    return _shortened(settings.model_dump(mode="json", exclude_unset=True))


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    rest = len(value) - _MOST_RECORDED
    more = [f"... and {rest:,} more, which were used but are not recorded here"] * (rest > 0)
    return [*map(_shortened, value[:_MOST_RECORDED]), *more]
