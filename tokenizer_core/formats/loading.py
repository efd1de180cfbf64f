"""Opening a tokenizer, wherever it is and whoever made it. Only JSON is read, so no code runs."""

import json
import re
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model
from tokenizer_core.errors import InexpressibleError, TokmillError
from tokenizer_core.files.published import fetch_model
from tokenizer_core.files.urls import is_url
from tokenizer_core.formats import HF_CONFIG, MAIN_FILES
from tokenizer_core.formats.exports import hf
from tokenizer_core.formats.importing import import_model
from tokenizer_core.formats.library import LibraryTokenizer

_HF_FILE = MAIN_FILES["hf"]
_TOKEN_MAP, _MODEL_CONFIG = "special_tokens_map.json", "config.json"
_FILES = [MODEL_FILE, _HF_FILE, HF_CONFIG, _TOKEN_MAP, _MODEL_CONFIG]
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.json)", re.ASCII)
_OURS = {"format_version", "algorithm", "tokens"}

AnyTokenizer = Codec | LibraryTokenizer


def open_tokenizer(source: str | PathLike[str]) -> AnyTokenizer:
    """A file that our kernels express exactly runs on them, and any other through the library."""
    path = find_file(source)
    if path.name == MODEL_FILE or _OURS & (content := _read_json(path)).keys():
        return Codec(read_model(path))
    if not isinstance(content.get("model"), dict):
        raise TokmillError(f"{path}: not a tokenizer. Give a {MODEL_FILE} or a {_HF_FILE}.")
    try:
        model = import_model(content)
    except InexpressibleError as reason:
        library = LibraryTokenizer(content, str(path), str(reason))
        library.bos_id, library.eos_id = _frame_ids(path, content, library.token_to_id)
        return library
    ids = {token: i for i, token in enumerate(model.tokens)}
    bos_id, eos_id = _frame_ids(path, content, ids.get)
    return Codec(model.model_copy(update={"bos_id": bos_id, "eos_id": eos_id}))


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


def _read_json(path: Path) -> hf.Json:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise TokmillError(f"{path}: damaged, or not JSON: {error}.") from None
    if not isinstance(content, dict):
        raise TokmillError(f"{path}: damaged: it holds no JSON object.")
    return content


def _frame_ids(
    path: Path, content: hf.Json, token_to_id: Callable[[str], int | None]
) -> list[int | None]:
    """The ids of bos and eos, by the first of the model's files to name each."""
    names = [hf.CONFIG_FILE.format(stem=path.stem)]
    names += [_TOKEN_MAP, _MODEL_CONFIG] if path.name == _HF_FILE else []
    configs = [_read_json(file) for file in map(path.with_name, names) if file.is_file()]
    ids: list[int | None] = []
    for role in "bos", "eos":
        token = next(_tokens_named(role, configs, content), None)
        ids.append(None if token is None else token_to_id(token))
        if token is not None and ids[-1] is None:
            raise TokmillError(
                f"{path}: has no token {token!r}, which its config names as {role}. "
                "Are the files of one model?"
            )
    return ids


def _tokens_named(role: str, configs: list[hf.Json], content: hf.Json) -> Iterator[str]:
    for config in configs:
        match config.get(f"{role}_token"):
            case str(token) | {"content": str(token)} if token:
                yield token
        # A model's config may keep its class's default id, so only a special token's counts.
        wanted = config.get(f"{role}_token_id")
        added = content.get("added_tokens", [])
        yield from (t["content"] for t in added if t.get("special") and t["id"] == wanted)
    # BERT says it nowhere else than in what it puts round a text.
    match content.get("post_processor"):
        case {"single": [first, *_, last]}:
            match first if role == "bos" else last:
                case {"SpecialToken": {"id": str(token)}}:
                    yield token
        case {"cls": [str(first), _], "sep": [str(last), _]}:
            yield first if role == "bos" else last
