"""What every group of settings shares."""

from difflib import get_close_matches
from os import PathLike
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from tokenizer_core.errors import TokmillError

# What `Vocab` calls two of the settings.
VOCAB_NAMES = {"reserved_tokens": "special_tokens", "max_size": "vocab_size"}


def flag(name: str) -> str:
    return "--keep-field" if name == "keep_fields" else "--" + name.replace("_", "-")


class SettingsGroup(BaseModel):
    """A field's name is its TOML key and its flag, and its description is its help."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                meant = VOCAB_NAMES.get(key, str(key))
                nearest = get_close_matches(meant, list(cls.model_fields), n=1, cutoff=0)
                raise ValueError(f"there is no setting {key!r}. Did you mean {nearest[0]!r}?")
        return values

    def changed(self, name: str) -> bool:
        """Whether a setting differs from its default."""
        return bool(getattr(self, name) != type(self).model_fields[name].default)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the settings, or raise one plain message about the first fault."""
        for name, value in values.items():  # One file or token may stand for a list of one.
            takes_many = name in cls.model_fields and cls.model_fields[name].default == []
            if takes_many and isinstance(value, str | PathLike):
                values[name] = [value]
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            message = fault["msg"].removeprefix("Value error, ")
            if fault["loc"][:1] == ("datasets",) and len(fault["loc"]) > 1:
                number, *keys = fault["loc"][1:]
                message = ": ".join([f"dataset {int(number) + 1}", *map(str, keys[:1]), message])
            elif fault["loc"]:
                message = f"{flag(str(fault['loc'][0]))} {fault['input']!r}: {message}."
            raise TokmillError(message) from None
