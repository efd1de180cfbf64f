"""Reading the files beside a tokenizer.json, so that saving the tokenizer loses none of them."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from tokenizer_core.algorithms.companions import (
    CONFIG,
    FILE_NAME,
    FILES,
    NAMED_TEMPLATES,
    TOKEN_MAP,
    Companions,
    Json,
    Section,
    config_text,
    token_named,
)
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.roles import (
    PLAIN_CLASS,
    companion_files,
    plain_config,
    usual_roles,
)
from tokenizer_core.errors import TokmillError
from tokenizer_core.formats import MAIN_FILES
from tokenizer_core.formats.exports import hf
from tokenizer_core.formats.exports.common import name_beside

MODEL_CONFIG = "config.json"
COMPANION_NAMES = [*FILES, f"{NAMED_TEMPLATES}/*.jinja", MODEL_CONFIG]  # What to fetch.
# Older folders leave the class to the model's config.json, which does not come along.
_CLASSES = {
    "bart": "RobertaTokenizer",
    "bert": "BertTokenizer",
    "distilbert": "DistilBertTokenizer",
    "gpt2": "GPT2Tokenizer",
    "roberta": "RobertaTokenizer",
    "t5": "T5Tokenizer",
    "xlm-roberta": "XLMRobertaTokenizer",
}
_OUR_KEY = "tokmill"  # In a config: the roles that only the model's config.json gave.


class Beside(NamedTuple):
    files: dict[str, str]
    bos_id: int | None
    eos_id: int | None


def with_companions(model: Model, path: Path, content: Json | None = None) -> Model:
    """A model from the file at `path`, with its frame tokens and all that it does not run.

    `content` is that file's, if it is a tokenizer.json. Only what an export would not write by
    itself is kept, so a model of ours comes back from its export as it was.
    """
    special = {model.tokens[i]: i for i in model.special_ids}
    added = [{"id": i, "content": token, "special": True} for token, i in special.items()]

    def token_to_id(token: str) -> int | None:
        """Two look-ups cost less than a dict of every token."""
        if token in special:
            return special[token]
        return model.tokens.index(token) if token in model.tokens else None

    beside = read_beside(path, content or {"added_tokens": added}, token_to_id)
    frame = {"bos_id": beside.bos_id, "eos_id": beside.eos_id}
    model = model.model_copy(update={name: i for name, i in frame.items() if i is not None})
    ours, own_files = hf.sections(model), companion_files(model)
    names = get_args(Section) if content else ()
    sections = {name: part for name in names if (part := (content or {}).get(name)) != ours[name]}
    sections = model.companions.sections | sections
    if not all(isinstance(part, dict | None) for part in sections.values()):
        raise TokmillError(f"{path}: damaged: a section holds no JSON object.")
    files = {name: text for name, text in beside.files.items() if text != own_files.get(name)}
    return model.model_copy(update={"companions": Companions(sections=sections, files=files)})


def read_beside(path: Path, content: Json, token_to_id: Callable[[str], int | None]) -> Beside:
    """The companion files by their usual names, and the ids of bos and eos.

    The config is completed with what transformers took from files that are not kept.
    """
    is_usual = path.suffix != ".json" or path.name in (MAIN_FILES["hf"], "vocab.json")
    main = path.with_name(MAIN_FILES["hf"]) if is_usual else path
    templates = sorted(path.with_name(name_beside(NAMED_TEMPLATES, main)).glob("*.jinja"))
    names = [*FILES, *(f"{NAMED_TEMPLATES}/{file.name}" for file in templates)]
    paths = {n: path.parent / name_beside(n, main) for n in names if re.match(FILE_NAME, n)}
    files = {name: _read_text(file) for name, file in paths.items() if file.is_file()}
    parsed = {n: _parsed(text, paths[n]) for n, text in files.items() if n.endswith(".json")}
    of_model = path.with_name(MODEL_CONFIG)
    model_config = read_json(of_model) if is_usual and of_model.is_file() else {}
    config, token_map = parsed.get(CONFIG, {}), parsed.get(TOKEN_MAP, {})

    ids: list[int | None] = []
    roles: dict[str, str] = {}
    for role in "bos", "eos":
        named = next(_tokens_named(role, [config, token_map, model_config], content), None)
        token = named or _framing_token(role, content)
        ids.append(None if token is None else token_to_id(token))
        if token is not None and ids[-1] is None:
            raise TokmillError(
                f"{path}: has no token {token!r}, which its config names as {role}. "
                "Are the files of one model?"
            )
        roles |= {role: named} if named else {}
    if (completed := _completed(config, token_map, model_config, roles, content)) != config:
        files[CONFIG] = config_text(completed)
    return Beside(files, *ids)


def _completed(
    config: Json, token_map: Json, model_config: Json, roles: dict[str, str], content: Json
) -> Json:
    config, said = dict(config), token_map | config
    if "auto_map" in config:  # It names code, which is not kept.
        del config["auto_map"]
        config["tokenizer_class"] = PLAIN_CLASS
    if not config.get("tokenizer_class"):
        kind = model_config.get("tokenizer_class") or _CLASSES.get(
            str(model_config.get("model_type"))
        )
        config["tokenizer_class"] = kind or PLAIN_CLASS
        if not kind:
            special = [t["content"] for t in content.get("added_tokens", []) if t.get("special")]
            usual = plain_config(usual_roles(special))
            config |= {key: value for key, value in usual.items() if key not in token_map | config}
    for role, token in roles.items():
        key = f"{role}_token"
        if key not in said:
            config[key] = token
        elif not token_named(config.get(key)) and not token_named(token_map.get(key)):
            config[f"{_OUR_KEY}_{role}"] = token  # A chat template must still see none.
    return config


def _tokens_named(role: str, configs: list[Json], content: Json) -> Iterator[str]:
    for config in configs:
        for key in f"{role}_token", f"{_OUR_KEY}_{role}":
            if token := token_named(config.get(key)):
                yield token
        # A model's config may keep its class's default id, so only a special token's counts.
        wanted = config.get(f"{role}_token_id")
        added = content.get("added_tokens", [])
        yield from (t["content"] for t in added if t.get("special") and t["id"] == wanted)


def _framing_token(role: str, content: Json) -> str | None:
    """BERT says it nowhere else than in what it puts round a text."""
    frame = content.get("post_processor")
    match frame:
        case {"processors": [*_, last]}:
            frame = last
    match frame:
        case {"single": [first, *_, last]}:
            match first if role == "bos" else last:
                case {"SpecialToken": {"id": str(token)}}:
                    return token
        case {"cls": [str(first), _], "sep": [str(last), _]}:
            return first if role == "bos" else last
    return None


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TokmillError(f"{path}: damaged, or not UTF-8. Save it as UTF-8.") from None


def _parsed(text: str | bytes, path: Path) -> Json:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise TokmillError(f"{path}: damaged, or not JSON: {error}.") from None
    if not isinstance(content, dict):
        raise TokmillError(f"{path}: damaged: it holds no JSON object.")
    return content


def read_json(path: Path) -> Json:
    try:
        return _parsed(path.read_bytes(), path)
    except OSError as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None
