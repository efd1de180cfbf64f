"""A new model folder, whose embeddings and configs fit an extended or shrunk tokenizer."""

import math
import shutil
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.algorithms.companions import Json, config_text, token_named
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.model_file import MODEL_FILE
from tokenizer_core.algorithms.origins import old_ids
from tokenizer_core.algorithms.renumbering import comes_from, with_moved_ids
from tokenizer_core.algorithms.roles import config_of
from tokenizer_core.errors import InexpressibleError, TokmillError
from tokenizer_core.files.atomic import atomic_path
from tokenizer_core.files.digests import hash_json
from tokenizer_core.files.home import with_home
from tokenizer_core.formats.companions import MODEL_CONFIG, read_json
from tokenizer_core.formats.exporting import save_model
from tokenizer_core.formats.exports import hf
from tokenizer_core.formats.hub import download, is_hub_name
from tokenizer_core.formats.loading import open_tokenizer
from tokenizer_core.formats.weights.checkpoint import (
    INDEX,
    WEIGHTS,
    Checkpoint,
    open_checkpoint,
    with_rows,
)
from tokenizer_core.formats.weights.tensors import rewrite
from tokenizer_core.settings.algorithms import CHATML_TOKENS

AnyPath = str | PathLike[str]
_GENERATION = "generation_config.json"
# What the new folder needs of the old one, and that does not depend on the vocabulary.
_COPIED = ["*.py", "*processor_config.json", "LICENSE*", "NOTICE*", "USE_POLICY*", "modules.json"]
_COPIED += ["sentence_bert_config.json", "config_sentence_transformers.json", "[0-9]_*/*"]
_TOKENIZER_FILES = ["*.json", "*.model", "*.txt", "*.tiktoken"]
_SPARE_ROWS = 2048  # Padding adds no more than this, or a twentieth, to a tokenizer's size.


class Rewritten(NamedTuple):
    folder: Path
    summary: str
    notices: list[str]


def rewrite_embeddings(
    model: Model, weights: AnyPath, to: AnyPath, tokenizer: AnyPath | None = None
) -> Rewritten:
    """`tokenizer` is the one that the weights were trained with, if their folder lacks it."""
    target = with_home(to).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise TokmillError(f"{to}: is not empty. The weights go to a new or an empty folder.")
    try:
        hf.convert(model)
    except InexpressibleError as error:
        raise InexpressibleError(f"transformers cannot run this tokenizer: {error}") from None
    checkpoint = open_checkpoint(_folder_of(weights))
    base = _tokenizer_of(checkpoint, weights, tokenizer, model)
    sources = [[i for i in ids if i < checkpoint.rows] for ids in old_ids(base, model)]
    try:
        with atomic_path(target) as draft:
            draft.mkdir()
            _write_tensors(checkpoint, sources, draft)
            save_model(model, draft)
            notices = _write_configs(checkpoint, base, model, draft)
            for pattern in _COPIED:
                for file in filter(Path.is_file, checkpoint.folder.glob(pattern)):
                    copy = draft / file.relative_to(checkpoint.folder)
                    copy.parent.mkdir(exist_ok=True)
                    shutil.copyfile(file, copy)
    except OSError as error:
        raise TokmillError(f"{to}: cannot be written: {error.strerror}.") from None
    new = len({*model.tokens} - {*base.tokens})
    kept = len(model.tokens) - new
    summary = (
        f"{kept:,} tokens kept, {new:,} new and {len(base.tokens) - kept:,} dropped, "
        f"in {', '.join(checkpoint.axes)}."
    )
    return Rewritten(target, summary, notices)


def _folder_of(weights: AnyPath) -> Path:
    path = with_home(weights)
    if is_hub_name(weights):
        wanted = [WEIGHTS, "model-*.safetensors", "model.safetensors-*", *_TOKENIZER_FILES]
        return download(str(weights), [*wanted, *_COPIED], ["[!0-9]*/*"])
    if not path.is_dir():
        raise TokmillError(f"{weights}: no such folder. Name a model's folder, or its hub name.")
    return path


def _tokenizer_of(
    checkpoint: Checkpoint, weights: AnyPath, named: AnyPath | None, model: Model
) -> Model:
    folder, rows = checkpoint.folder, checkpoint.rows
    known = (MODEL_FILE, "tokenizer.json", "*.model", "vocab.*", "*.tiktoken", "tekken.json")
    if named is None and not any(any(folder.glob(pattern)) for pattern in known):
        raise TokmillError(
            f"{weights}: holds no tokenizer, so the tokens of its rows are unknown. "
            "Name the one that it was trained with: --tokenizer."
        )
    base = open_tokenizer(folder if named is None else named).model
    size = len(base.tokens)
    if model.tokens == base.tokens and hash_json(base.tokens) not in model.companions.ancestors:
        raise TokmillError(
            f"{weights}: its tokenizer has these very tokens, so no row would change. If the "
            "weights were trained with another tokenizer, name that one: --tokenizer."
        )
    if not comes_from(model, base):
        raise TokmillError(
            f"{weights}: these weights belong to another tokenizer, of {size:,} tokens. "
            "Give those of the model that was extended or shrunk."
        )
    # Some text models have no row for their family's last special tokens, such as an image's.
    if not {*range(rows, size)} <= {*base.fixed_ids} or rows - size > max(_SPARE_ROWS, size // 20):
        raise TokmillError(
            f"{weights}: these weights have {rows:,} rows, so they belong to another tokenizer "
            f"than this one of {size:,} tokens."
        )
    return base


def _write_tensors(checkpoint: Checkpoint, sources: list[list[int]], folder: Path) -> None:
    more_bytes = more_parameters = 0
    for file in checkpoint.files:
        for name, new in rewrite(file, checkpoint.axes, sources, folder / file.path.name).items():
            more_bytes += new.size - file.tensors[name].size
            more_parameters += math.prod(new.shape) - math.prod(file.tensors[name].shape)
    if index := checkpoint.listing:
        totals = index.get("metadata")
        for key, more in ("total_size", more_bytes), ("total_parameters", more_parameters):
            if isinstance(totals, dict) and isinstance(totals.get(key), int):
                totals[key] += more
        (folder / INDEX).write_text(config_text(index), "utf-8")


def _write_configs(checkpoint: Checkpoint, base: Model, model: Model, folder: Path) -> list[str]:
    ids = {token: i for i, token in enumerate(model.tokens)}
    moved = {i: ids[token] for i, token in enumerate(base.tokens) if token in ids}
    configs = {MODEL_CONFIG: with_rows(checkpoint.config, checkpoint.rows, len(model.tokens))}
    if (checkpoint.folder / _GENERATION).is_file():
        configs[_GENERATION] = read_json(checkpoint.folder / _GENERATION)
    notices = []
    for name, old in configs.items():
        config = with_moved_ids(old, moved)
        if lost := [key for key, value in old.items() if value is not None and config[key] is None]:
            notices.append(f"{name}: {', '.join(lost)} named no token that is kept, and is null.")
        config |= _new_roles(config, base, model, ids, name == _GENERATION)
        (folder / name).write_text(config_text(config), "utf-8")
    return notices


def _new_roles(
    config: Json, base: Model, model: Model, ids: dict[str, int], generates: bool
) -> Json:
    """The ids of the roles that the user has named anew."""
    old, new = config_of(base), config_of(model)
    roles: Json = {
        f"{key}_id": ids[token]
        for key in ("bos_token", "eos_token", "pad_token")
        if (token := token_named(new.get(key))) in ids and token != token_named(old.get(key))
    }
    if generates:  # Generation stops at the old end tokens too, and at the end of a turn.
        stops = config.get("eos_token_id")
        stops = stops if isinstance(stops, list) else [] if stops is None else [stops]
        more = [roles["eos_token_id"]] if "eos_token_id" in roles else []
        template, turn_end = new.get("chat_template"), CHATML_TOKENS[1]
        if template != old.get("chat_template") and turn_end in str(template) and turn_end in ids:
            more.append(ids[turn_end])
        roles |= {"eos_token_id": list(dict.fromkeys(more + stops))} if more else {}
    elif config.get("pad_token_id") is not None:
        roles.pop("pad_token_id", None)  # RoBERTa counts its positions from it.
    return roles
