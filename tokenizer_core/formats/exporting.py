"""Writing a model: its own folder, or another tool's files that give exactly the same ids."""

from pathlib import Path
from typing import NamedTuple

from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model, write_model
from tokenizer_core.errors import InexpressibleError, TokmillError
from tokenizer_core.formats import HF_CONFIG, MAIN_FILES, ExportFormat
from tokenizer_core.formats.exports import bert, hf, sentencepiece, tiktoken

_FORMATS = {"hf": hf, "tiktoken": tiktoken, "sentencepiece": sentencepiece, "bert": bert}


def save_model(model: Model, folder: Path) -> None:
    main = folder / MAIN_FILES["hf"]
    try:
        export = hf.convert(model)
    except InexpressibleError:
        export = None
    try:
        # An earlier model's files go first, so that no interruption leaves two models here.
        for stale in main, folder / HF_CONFIG:
            stale.unlink(missing_ok=True)
        write_model(model, folder)
    except OSError as error:
        raise TokmillError(f"{folder}: cannot be written: {error.strerror}.") from None
    if export:
        export.write(main)


class Exported(NamedTuple):
    files: list[Path]
    notices: list[str]


def _refuse_another_model(model: Model, folder: Path) -> None:
    """The folder would open as one model here, and as the other in transformers."""
    if (folder / MODEL_FILE).exists() and read_model(folder / MODEL_FILE) != model:
        raise TokmillError(f"{folder}: holds another model. Export to a folder of its own.")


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
    if target.name == MAIN_FILES["hf"]:
        _refuse_another_model(model, target.parent)
    notices = [f"The {format} export can give other ids on {limit}." for limit in export.limits]
    if HF_CONFIG in export.beside and target.with_name(MAIN_FILES["hf"]).exists():
        export = export._replace(beside={})
        notices.append(f"{HF_CONFIG} was not written: it belongs to the tokenizer.json there.")
    return Exported(export.write(target), notices)
