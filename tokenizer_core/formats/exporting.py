"""Writing a model: its own folder, or another tool's files that give exactly the same ids."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model
from tokenizer_core.algorithms.recipe import Recipe
from tokenizer_core.algorithms.roles import (
    PLAIN_CLASS,
    config_of,
    own_frame,
    plain_config,
    roles_of,
)
from tokenizer_core.errors import InexpressibleError, TokmillError
from tokenizer_core.formats import HF_CONFIG, MAIN_FILES, ExportFormat
from tokenizer_core.formats.companions import MODEL_CONFIG, read_json
from tokenizer_core.formats.exports import bert, gpt2, hf, sentencepiece, tiktoken
from tokenizer_core.formats.exports.common import as_json
from tokenizer_core.formats.writing import Files, Folder, digest

_FORMATS = {
    "hf": hf,
    "tiktoken": tiktoken,
    "sentencepiece": sentencepiece,
    "bert": bert,
    "gpt2": gpt2,
}
_HF_FILE = MAIN_FILES["hf"]
# By model type, the class that AutoTokenizer takes whatever the tokenizer's config says.
_IMPOSED = {
    "qwen2": "Qwen2Tokenizer",
    "qwen3_5.*|qwen4_exp": "Qwen3_5Tokenizer",
    "siglip2": "Siglip2Tokenizer",
    "hyperclovax_vision_v2": "GPT2Tokenizer",
}


def _saved_files(model: Model) -> Files:
    try:
        return {MODEL_FILE: model.file_content(), **hf.convert(model).files(Path(_HF_FILE))}
    except InexpressibleError:
        return {MODEL_FILE: model.file_content()}


def _old_saved_files(model: Model, files: Files) -> Files:
    """The files as 0.2.0 wrote them, so that its folders are still known as ours."""
    if _HF_FILE not in files:
        return {}
    config = {
        "tokenizer_class": PLAIN_CLASS,
        "split_special_tokens": True,
        **plain_config(roles_of(model)),
    }
    frame = as_json({"post_processor": own_frame(model)}).encode()[1:-2]
    unframed = files[_HF_FILE].replace(frame, b'"post_processor":null', 1)
    return {_HF_FILE: unframed, HF_CONFIG: as_json(config).encode()}


def _opened(folder: Path) -> Folder:
    try:
        model = read_model(folder / MODEL_FILE)
    except TokmillError:
        return Folder(folder)
    files = _saved_files(model)
    return Folder(folder, files, _old_saved_files(model, files))


def save_model(model: Model, folder: Path) -> list[str]:
    """Returns its notices."""
    files = _saved_files(model)
    save_files(files, files[MODEL_FILE], folder)
    return _overruled(model, folder) if _HF_FILE in files else []


def _overruled(model: Model, folder: Path) -> list[str]:
    """For some kinds of model, transformers 5 takes only the vocabulary from tokenizer.json."""
    try:
        kind = str(read_json(folder / MODEL_CONFIG).get("model_type"))
    except TokmillError:
        return []
    imposed = next((name for kinds, name in _IMPOSED.items() if re.fullmatch(kinds, kind)), None)
    if not imposed or str(config_of(model).get("tokenizer_class")).startswith(imposed):
        return []
    return [
        f"{folder / MODEL_CONFIG} names the model type {kind}, so AutoTokenizer normalises and "
        f"splits text as {imposed} does, and can give other ids. "
        f"Load this folder with {PLAIN_CLASS}.from_pretrained."
    ]


def save_files(files: Files, model: bytes, path: Path) -> None:
    """Make the folder this model's. An earlier one's files go, if they are ours."""
    folder = _opened(path)
    for name in {_HF_FILE, *files} - {MODEL_FILE}:
        folder.refuse_foreign(name, files.get(name))
    stale = [MODEL_FILE, *folder.of_other_models(digest(model))]
    folder.write(files, digest(model), list(dict.fromkeys(stale)))


def refuse_lost_export(recipe: Recipe[Any]) -> None:
    """Refuse changes to an existing model that a tokenizer.json could not hold."""
    if not (recipe.base and recipe.start):
        return
    try:
        hf.check(recipe.start)
    except InexpressibleError as error:
        with suppress(InexpressibleError):
            if not recipe.template:
                hf.check(recipe.base)
            raise TokmillError(f"transformers could not run the new model: {error}") from None


class Exported(NamedTuple):
    files: list[Path]
    notices: list[str]


def export_model(model: Model, format: ExportFormat, path: Path) -> Exported:
    """`path` is the main file if it ends as that file's name does, and otherwise a folder."""
    if format not in MAIN_FILES:
        raise TokmillError(f"no format is called {format!r}. Use {', '.join(MAIN_FILES)}.")
    try:
        export = _FORMATS[format].convert(model)
    except InexpressibleError as error:
        raise InexpressibleError(f"cannot export to {format}: {error}") from None
    main = Path(MAIN_FILES[format])
    target = path if path.suffix == main.suffix and not path.is_dir() else path / main
    if target.name == MODEL_FILE:
        raise TokmillError(f"{target}: that name is for tokmill's own format. Choose another.")
    folder, files = _opened(target.parent), export.files(target)
    identity = digest(model.file_content())
    notices = [f"The {format} export can give other ids on {limit}." for limit in export.limits]
    notices += _overruled(model, target.parent) if target.name == _HF_FILE else []
    stale = []
    if target.name == main.name:  # The folder would open as one model here, and another there.
        if folder.has(MODEL_FILE) and read_model(target.with_name(MODEL_FILE)) != model:
            raise TokmillError(
                f"{folder.path}: holds another model. Export to a folder of its own."
            )
        if format != "hf" and folder.has(_HF_FILE):
            folder.refuse_foreign(_HF_FILE, _saved_files(model).get(_HF_FILE))
        stale = folder.of_other_models(identity)
    if removed := [name for name in stale if name not in files]:
        notices.append(f"The export of another model was removed: {', '.join(removed)}.")
    if HF_CONFIG in export.beside and folder.has(_HF_FILE) and _HF_FILE not in stale:
        del files[HF_CONFIG]
        notices.append(f"{HF_CONFIG} was not written: it belongs to the tokenizer.json there.")
    old = _old_saved_files(model, files) if format == "hf" and folder.has(_HF_FILE) else {}
    for name, content in files.items():
        folder.refuse_foreign(name, content, old.get(name))
    folder.write(files, identity, stale)
    return Exported([target, *(target.parent / n for n in files if n != target.name)], notices)
