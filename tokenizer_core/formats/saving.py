"""A model's folder: our own file, and Hugging Face's whenever they give the same ids."""

from pathlib import Path

from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.exports import HF_CONFIG, MAIN_FILES, InexpressibleError, hf
from tokenizer_core.models.files import write_model
from tokenizer_core.models.model import Model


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
