"""What a model carries for other tools and does not run: its config, frame and chat template."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

CONFIG = "tokenizer_config.json"
TOKEN_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
TEMPLATE = "chat_template.jinja"
PROCESSOR_TEMPLATE = "chat_template.json"
NAMED_TEMPLATES = "additional_chat_templates"
FILES = (CONFIG, TOKEN_MAP, ADDED_TOKENS, TEMPLATE, PROCESSOR_TEMPLATE)

Json = dict[str, Any]
Section = Literal[
    "truncation", "padding", "normalizer", "pre_tokenizer", "post_processor", "decoder"
]
# Saving writes to these names, so a model file may hold no others.
_NAMES = "|".join([*FILES, rf"{NAMED_TEMPLATES}/[\w -][\w .-]*.jinja"]).replace(".j", r"\.j")
FILE_NAME = f"^(?:{_NAMES})$"


class Companions(BaseModel):
    """A section or a file takes the place of what an export would write by itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    sections: dict[Section, Json | None] = {}  # Of tokenizer.json.
    files: dict[Annotated[str, Field(pattern=FILE_NAME)], str] = {}  # The texts of those beside it.
    # The vocabularies that it was extended or shrunk from, as hashes, to know their weights by.
    ancestors: list[str] = []

    def parsed(self, name: str) -> Json:
        """A JSON file's object, which is empty if there is no such file."""
        return json.loads(self.files.get(name, "{}"))

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in self.files:
            if name.endswith(".json") and not isinstance(self.parsed(name), dict):
                raise ValueError(f"{name} holds no JSON object")
        return self


def config_text(config: Json) -> str:
    """Indented, since people read and edit these files. A lone surrogate stays an escape."""
    text = json.dumps(config, ensure_ascii=False, indent=2) + "\n"
    return text.encode("utf-8", "backslashreplace").decode()


def token_named(value: object) -> str | None:
    """A config gives a token as a string, or as an object with its flags."""
    match value:
        case str(token) | {"content": str(token)} if token:
            return token
    return None
