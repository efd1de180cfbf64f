"""tokmill's own model file: JSON, so that loading it runs no code."""

import codecs
import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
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


def _parsed(content: bytes) -> Model:
    """The merges are most of the file, and numpy reads them in a quarter of the time."""
    before, found, rest = content.partition(b',"merges":[')
    listed, _, after = rest.partition(b"]]")
    layout, numbers = listed.translate(None, b"0123456789"), listed.translate(None, b"[]")
    is_plain = layout == (b"[,,]," * (len(layout) // 5 + 1))[:-2] and b",," not in b",%b," % numbers
    if not (found and is_plain):
        return Model.model_validate_json(content, strict=True)
    ids = np.fromstring(numbers, np.int64, sep=",")
    return Model.model_validate_json(before + b',"merges":null' + after, strict=True, context=ids)


def read_model(path: Path) -> Model:
    try:
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None
    try:
        with collector_paused():
            model = _parsed(content)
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
