"""A model's folder as transformers saves it, and which of its tensors have a row for each token."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tokenizer_core.algorithms.companions import Json
from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.companions import MODEL_CONFIG, read_json
from tokenizer_core.formats.weights.tensors import FLOATS, TensorFile, open_tensors

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
_OF_TOKENS = re.compile(
    r"embed_tokens|wte|word_embed|tok(en)?_embed|embed_(in|out)|lm_head|vocab_proj|logits|shared\.w"
    r"|shared_head|predictions\.(bias|decoder)|^(model\.)?(decoder|head|output(_layer)?)\.[wb]"
    r"|(^|backbone\.|rwkv\.)embed(dings?)?\.w"
)
_ONLY_OF_TOKENS = re.compile(r"(embed_tokens\w*|lm_head)\.weight$")


class Checkpoint(NamedTuple):
    folder: Path
    config: Json
    listing: Json | None  # Which file holds each tensor, if there are several.
    files: list[TensorFile]
    rows: int  # Of the embeddings. Many models pad them beyond their tokenizer's size.
    axes: dict[str, int]  # The tensors with a row for each token, and the axis of those rows.


def open_checkpoint(folder: Path) -> Checkpoint:
    index = None
    if not (folder / WEIGHTS).is_file():
        if not (folder / INDEX).is_file():
            raise TokmillError(
                f"{folder}: holds no {WEIGHTS} or {INDEX}. Load the model in transformers, merge "
                "any adapter, and write it with save_pretrained."
            )
        index = read_json(folder / INDEX)
    config = read_json(folder / MODEL_CONFIG)
    files = [open_tensors(folder / name) for name in _file_names(folder, index)]
    sizes = [value for key, value in _numbers(config) if key == "vocab_size"]
    if not sizes:
        raise TokmillError(f"{folder / MODEL_CONFIG}: names no vocab_size.")
    return Checkpoint(folder, config, index, files, sizes[0], _axes(files, config, sizes[0]))


def _file_names(folder: Path, index: Json | None) -> list[str]:
    places = index.get("weight_map") if index is not None else {"": WEIGHTS}
    names = sorted(set(map(str, places.values()))) if isinstance(places, dict) else []
    if not names or not all(re.fullmatch(r"[^/\\]+\.safetensors", name) for name in names):
        raise TokmillError(f"{folder / INDEX}: damaged: it must name files of its own folder.")
    return names


def _numbers(config: Json) -> Iterator[tuple[str, int]]:
    """The top ones first, and then those of the part that reads text."""
    yield from ((key, value) for key, value in config.items() if type(value) is int)
    for key in sorted(config, key=lambda key: key not in ("text_config", "llm_config")):
        if isinstance(config[key], dict):
            yield from _numbers(config[key])


def _axes(files: list[TensorFile], config: Json, rows: int) -> dict[str, int]:
    """A tensor is known by its length, and also by its name if another size could explain that."""
    others = [n for key, n in _numbers(config) if "vocab" not in key and "token" not in key]
    is_telling = not any(rows in (n, n + 2, 2 * n, 3 * n, 4 * n) for n in others) and rows % 1024
    axes = {}
    for file in files:
        for name, tensor in file.tensors.items():
            if rows in tensor.shape and (is_telling or _OF_TOKENS.search(name)):
                if tensor.dtype not in FLOATS:
                    raise TokmillError(
                        f"{file.path}: {name} holds {tensor.dtype}, so its rows have no mean. "
                        "If it is quantised, use the weights from before that."
                    )
                if tensor.size:
                    axes[name] = tensor.shape.index(rows)
            elif _ONLY_OF_TOKENS.search(name):  # It would keep the old ids, and nobody would know.
                raise TokmillError(
                    f"{file.path}: {name} has the shape {tensor.shape}, and not the {rows:,} rows "
                    f"that {MODEL_CONFIG} names. A second vocabulary cannot be rewritten."
                )
    if not axes:
        raise TokmillError(
            f"{files[0].path.parent}: no tensor has the {rows:,} rows that its {MODEL_CONFIG} "
            "names. Are the files of one model?"
        )
    return axes


def with_rows(part: Any, old: int, new: int) -> Any:
    """A config with each vocabulary size that counted the old rows."""
    if not isinstance(part, dict):
        return part
    return {
        key: new if "vocab_size" in key and value == old else with_rows(value, old, new)
        for key, value in part.items()
    }
