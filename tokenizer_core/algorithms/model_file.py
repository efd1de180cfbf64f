"""tokmill's own model file: JSON, so that loading it runs no code."""

import codecs
import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from tokenizer_core.algorithms.model import FORMAT_VERSION, Model
from tokenizer_core.algorithms.registry import ALGORITHMS
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.versions import unknown_version

MODEL_FILE = "tokmill.json"


@contextmanager
def collector_paused() -> Iterator[None]:
    """A model is a million objects with no cycle, which Python would search again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def read_model(path: Path) -> Model:
    try:
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None
    try:
        with collector_paused():
            model = Model.model_validate_json(content, strict=True)
    except ValidationError as error:
        faults = error.errors(include_input=False)
        if ("format_version",) in (fault["loc"] for fault in faults):
            found = json.loads(content)["format_version"]
            raise unknown_version(path, found, FORMAT_VERSION) from None
        place = ".".join(map(str, faults[0]["loc"]))
        reason = faults[0]["msg"].removeprefix("Value error, ")
        raise TokmillError(f"{path}: damaged model: {place}{': ' * bool(place)}{reason}.") from None
    if "format_version" not in model.model_fields_set:
        raise TokmillError(f"{path}: damaged model: it has no format version.")
    if fault := ALGORITHMS[model.algorithm].fault_in(model):
        raise TokmillError(f"{path}: damaged model: {fault}.")
    return model
