"""Opening a tokenizer, wherever it is and whoever made it. Only JSON is read, so no code runs."""

import re
from os import PathLike
from pathlib import Path

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model
from tokenizer_core.errors import InexpressibleError, TokmillError
from tokenizer_core.files.published import fetch_model
from tokenizer_core.files.urls import is_url
from tokenizer_core.formats import MAIN_FILES
from tokenizer_core.formats.companions import (
    COMPANION_NAMES,
    read_beside,
    read_json,
    with_companions,
)
from tokenizer_core.formats.importing import import_model
from tokenizer_core.formats.library import LibraryTokenizer

_HF_FILE = MAIN_FILES["hf"]
_FILES = [MODEL_FILE, _HF_FILE, *COMPANION_NAMES]
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.json)", re.ASCII)
_OURS = {"format_version", "algorithm", "tokens"}

AnyTokenizer = Codec | LibraryTokenizer


def open_tokenizer(source: str | PathLike[str]) -> AnyTokenizer:
    """A file that our kernels express exactly runs on them, and any other through the library."""
    path = find_file(source)
    if path.name == MODEL_FILE or _OURS & (content := read_json(path)).keys():
        return Codec(read_model(path))
    if not isinstance(content.get("model"), dict):
        raise TokmillError(f"{path}: not a tokenizer. Give a {MODEL_FILE} or a {_HF_FILE}.")
    try:
        model = import_model(content)
    except InexpressibleError as reason:
        library = LibraryTokenizer(content, str(path), str(reason))
        library.files, library.bos_id, library.eos_id = read_beside(
            path, content, library.token_to_id
        )
        return library
    return Codec(with_companions(model, path, content))


def find_file(source: str | PathLike[str]) -> Path:
    """The tokmill.json or tokenizer.json that a path, a URL or a hub name means."""
    path = fetch_model(str(source), _FILES) if is_url(str(source)) else Path(source).expanduser()
    if not path.exists():
        # Under a folder that is here, it is a mistyped path, and nobody else's business.
        if not (isinstance(source, str) and _HUB_NAME.fullmatch(source)) or path.parent.exists():
            raise TokmillError(
                f"{source}: no such file or folder. A model on the Hugging Face hub goes by "
                "owner/name, such as openai-community/gpt2."
            )
        path = _download(source)
    if not path.is_dir():
        return path
    for folder in path / "latest" / "model", path, path / "model":
        for name in MODEL_FILE, _HF_FILE:
            if (folder / name).is_file():
                return folder.resolve() / name  # `latest` may move while the files are read.
    raise TokmillError(f"{source}: holds no {MODEL_FILE}, {_HF_FILE} or finished run.")


def _download(name: str) -> Path:
    missing = f"{name}: no such file or folder, so it was taken for a Hugging Face hub name"
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise TokmillError(f"{missing}, which needs: pip install 'tokmill[hf]'.") from None
    try:
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The client passes on those of its HTTP library.
        cause = str(error).strip().partition("\n")[0]
        raise TokmillError(f"{missing}, and could not be fetched: {cause}") from None
