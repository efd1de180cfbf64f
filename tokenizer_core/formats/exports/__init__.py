"""A model in another tool's format: exactly our ids, or a refusal that says what would work."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.storage.atomic import write_atomically

if TYPE_CHECKING:
    from tokenizer_core.models.model import Model

MAIN_FILES = {
    "hf": "tokenizer.json",
    "tiktoken": "tokenizer.tiktoken",
    "sentencepiece": "tokenizer.model",
    "bert": "vocab.txt",
}
HF_CONFIG = "tokenizer_config.json"


class InexpressibleError(TokmillError):
    """The other side would give other ids."""


class Export(NamedTuple):
    """`beside` holds further files, by names in which {stem} and {name} are the main file's."""

    main: bytes | str
    beside: dict[str, str]
    limits: list[str]  # The inputs on which the other tool cannot give our ids.

    def write(self, target: Path) -> list[Path]:
        files = {
            target.with_name(name.format(stem=target.stem, name=target.name)): content
            for name, content in self.beside.items()
        }
        try:
            for path, content in [*files.items(), (target, self.main)]:
                write_atomically(path, content)
        except OSError as error:
            raise TokmillError(f"{target}: cannot be written: {error.strerror}.") from None
        return [target, *files]


class Exported(NamedTuple):
    files: list[Path]
    notices: list[str]


def _refuse_another_model(model: "Model", folder: Path) -> None:
    """The folder would open as one model here, and as the other in transformers."""
    from tokenizer_core.models.files import MODEL_FILE, read_model

    if (folder / MODEL_FILE).exists() and read_model(folder / MODEL_FILE) != model:
        raise TokmillError(f"{folder}: holds another model. Export to a folder of its own.")


def export_model(model: "Model", format: str, path: Path) -> Exported:
    """`path` is the main file if it ends as that file's name does, and otherwise a folder."""
    if format not in MAIN_FILES:
        raise TokmillError(f"no format is called {format!r}. Use {', '.join(MAIN_FILES)}.")
    try:
        export = import_module(f"{__name__}.{format}").convert(model)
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
