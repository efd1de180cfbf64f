"""Opening a tokenizer, wherever it is and whoever made it. Only data is read, so no code runs."""

import glob
import re
from os import PathLike
from pathlib import Path, PurePosixPath

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.companions import CONFIG, TOKEN_MAP, Companions, config_text
from tokenizer_core.algorithms.model_file import MODEL_FILE, collector_paused, read_model
from tokenizer_core.algorithms.roles import companion_files
from tokenizer_core.errors import InexpressibleError, TokmillError
from tokenizer_core.files.home import with_home
from tokenizer_core.files.published import fetch_model
from tokenizer_core.files.urls import is_url
from tokenizer_core.formats import MAIN_FILES
from tokenizer_core.formats.companions import (
    COMPANION_NAMES,
    read_beside,
    read_json,
    with_companions,
)
from tokenizer_core.formats.hub import download, is_hub_name
from tokenizer_core.formats.importing import import_model
from tokenizer_core.formats.imports import ranks, sentencepiece, vocabularies
from tokenizer_core.formats.imports.common import Converted
from tokenizer_core.formats.imports.merge_lists import MergeTexts, parse_cutting_merges
from tokenizer_core.formats.library import LibraryTokenizer

_HF_FILE = MAIN_FILES["hf"]
_COMPLETE = [MODEL_FILE, _HF_FILE]
# The other names that a folder is opened by, best first.
_PARTIAL = [
    *["tekken.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model"],
    *["tokenizer.tiktoken", "tiktoken.model", "*.tiktoken", "vocab.json", "vocab.txt"],
]
_BESIDE_PARTIAL = [vocabularies.MERGES, "*.tiktoken.json"]
_OURS = {"format_version", "algorithm", "tokens"}
_GIT_LFS = b"version https://git-lfs"

AnyTokenizer = Codec | LibraryTokenizer


def open_tokenizer(source: str | PathLike[str]) -> AnyTokenizer:
    """A file that our kernels express exactly runs on them, and any other through the library."""
    path = find_file(source)
    with collector_paused():
        found = None if path.name == MODEL_FILE else _read(path)
        return _opened(path, found) if found else Codec(read_model(path))


def _read(path: Path) -> Converted | None:
    """Another tool's file, told by its content. None for one of our own under another name."""
    try:
        with path.open("rb") as file:
            head = file.read(256)
        if head.startswith(_GIT_LFS):
            raise TokmillError(f"{path}: only a pointer to the file. Fetch it: git lfs pull.")
        suffix = path.suffix.lower()
        if suffix == ".tiktoken" or ranks.starts_as_ranks(head):
            return ranks.read_ranks(path)
        if suffix == ".txt":
            return vocabularies.read_vocab_txt(path)
        is_json = suffix == ".json" or re.match(rb"\W*{\s*\"", head)
        return _read_json(path) if is_json else sentencepiece.read_sentencepiece(path)
    except OSError as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None
    except TokmillError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise TokmillError(
            f"{path}: it or a config beside it is damaged: a field is missing or of the wrong "
            f"kind ({error})."
        ) from None


def _read_json(path: Path) -> Converted | None:
    content = parse_cutting_merges(path.read_bytes()) or read_json(path)
    if len(content) > 1 and all(type(value) is int for value in content.values()):
        return vocabularies.read_vocab_json(path, content)
    if _OURS & content.keys():
        return None
    if "config" in content and "vocab" in content:
        return ranks.read_tekken(path, content)
    if not isinstance(content.get("model"), dict):
        raise TokmillError(f"{path}: not a tokenizer. Give a {MODEL_FILE} or a {_HF_FILE}.")
    return Converted(content, {})


def _opened(path: Path, found: Converted) -> AnyTokenizer:
    content, roles = found
    try:
        model = with_companions(import_model(content), path, content)
    except InexpressibleError as reason:
        if isinstance(content["model"].get("merges"), MergeTexts):
            content = read_json(path)
        library = LibraryTokenizer(content, str(path), str(reason))
        files, *frame = read_beside(path, content, library.token_to_id)
        library.files, roles = _with_roles(files, roles)
        library.bos_id, library.eos_id = _frame(frame, roles, library.ids)
        return library
    if roles:
        files, roles = _with_roles(companion_files(model), roles)
        ids = {model.tokens[i]: i for i in model.fixed_ids}
        bos_id, eos_id = _frame([model.bos_id, model.eos_id], roles, ids)
        companions = Companions(sections=model.companions.sections, files=files)
        model = model.model_copy(
            update={"bos_id": bos_id, "eos_id": eos_id, "companions": companions}
        )
    return Codec(model)


def _with_roles(
    files: dict[str, str], roles: dict[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The files with those roles in the config that none of them speaks of; and those roles."""
    config, token_map = map(Companions(files=files).parsed, (CONFIG, TOKEN_MAP))
    new = {role: t for role, t in roles.items() if f"{role}_token" not in config | token_map}
    if new:
        files = files | {CONFIG: config_text(config | {f"{r}_token": t for r, t in new.items()})}
    return files, new


def _frame(found: list[int | None], roles: dict[str, str], ids: dict[str, int]) -> list[int | None]:
    named = zip(("bos", "eos"), found, strict=True)
    return [ids.get(roles.get(role, "")) if i is None else i for role, i in named]


def find_file(source: str | PathLike[str]) -> Path:
    """The tokenizer's main file that a path, a URL or a hub name means."""
    if is_url(str(source)):
        own_json = glob.escape(PurePosixPath(source).name) + ".json"
        beside = [*COMPANION_NAMES, *_BESIDE_PARTIAL, own_json]
        path = fetch_model(str(source), [*_COMPLETE, *_PARTIAL, *beside])
    else:
        path = with_home(source)
    if not path.exists():
        if not is_hub_name(source):
            raise TokmillError(
                f"{source}: no such file or folder. A model on the Hugging Face hub goes by "
                "owner/name, such as openai-community/gpt2."
            )
        path = download(str(source), [*_COMPLETE, *COMPANION_NAMES])
        if not any((path / name).is_file() for name in _COMPLETE):
            path = download(str(source), [*_PARTIAL, *_BESIDE_PARTIAL])
    if path.name == vocabularies.MERGES:
        return path.parent / "vocab.json"
    if not path.is_dir():
        return path
    folders = path / "latest" / "model", path, path / "model"
    places = [(folder, name) for folder in folders for name in _COMPLETE]
    for folder, name in [*places, *((path, name) for name in _PARTIAL)]:
        files = [file for file in folder.glob(name) if file.is_file()]
        if len(files) == 1:
            return folder.resolve() / files[0].name  # `latest` may move while the files are read.
    raise TokmillError(
        f"{source}: holds no {MODEL_FILE}, {_HF_FILE} or finished run, and no tokenizer.model, "
        "vocab.json or vocab.txt."
    )
