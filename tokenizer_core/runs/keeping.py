"""--keep-model: a run goes on as the one before did, so that no id moves and no split shifts."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tokenizer_core.algorithms.chat import read_template
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import write_atomically
from tokenizer_core.files.digests import hash_file, hash_json
from tokenizer_core.runs.history import RunOnDisk, kept_runs
from tokenizer_core.runs.manifest import ModelRecord
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.algorithms import CHATML
from tokenizer_core.settings.base import flag
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.run import DRAWING, FOR_ONE_RUN, TRAINING, Settings
from tokenizer_core.settings.sharding import ShardingSettings
from tokenizer_core.settings.tokenizing import ADAPTING

_SHAPING = [*(name for name in TRAINING if name not in ADAPTING), "tokenizer"]
_FILES = ("user_dict", "main_dict", "stop_words", "ban_tokens", "segmenter_model")
_STORED_IN_MODELS = (
    *("algorithm", "lowercase", "normal_form", "strip_accents", "tokenizer"),
    *("pad_token", "spare_tokens", "chat_template"),
)
_ADDABLE = ("pad_token", "spare_tokens", "special_tokens", "added_tokens")
_SHARES = "tokenizer_share"
# How text was read and laid out. Skipping bad records is a choice for each run.
_INHERITED = [
    *ShardingSettings.model_fields,
    *DRAWING,
    *(name for name in ReadingSettings.model_fields if name != "on_error"),
    "word_list_encoding",
    "word_tables",
    "dedup",
]
_WAY_OUT = "or use --retrain, which changes the ids."


def shaping_settings(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=set(_SHAPING), exclude_defaults=True)


def resolved_settings(settings: Settings) -> dict[str, Any]:
    return {
        **settings.model_dump(mode="json", include={*_SHAPING, "add_tokens", "valid_fraction"}),
        "segmenter": settings.chosen_segmenter,
        "vocab_size": settings.chosen_size,
        "phrase_share": settings.chosen_phrase_share,
        "chat_template": _template_hash(settings),
        _SHARES: settings.tokenizer_shares,
        **{name: _hashes(getattr(settings, name)) for name in _FILES},
    }


def earlier_values(before: ModelRecord | None, recipe: dict[str, Any]) -> dict[str, list[Any]]:
    """`ModelRecord.earlier`, for a model with this recipe that follows another."""
    earlier = dict(before.earlier or {}) if before else {}
    for name, value in before.recipe.items() if before else ():
        if value != recipe.get(name) and value not in earlier.get(name, []):
            earlier[name] = [*earlier.get(name, []), value]
    return earlier


def _hashes(paths: Path | list[Path] | None) -> list[str]:
    return sorted(map(hash_file, [paths] if isinstance(paths, Path) else paths or []))


def _template_hash(settings: Settings) -> str | None:
    """A template counts by its text, wherever its file is."""
    name = settings.chat_template
    return name if name in (None, CHATML) else hash_json(read_template(str(name)))


def is_adapted(model: ModelRecord) -> bool:
    return model.origin in ("extended", "shrunk")


def keeps(settings: Settings, model: ModelRecord) -> bool:
    """A change that is done is not done again, or a schedule would grow the model nightly."""
    size = model.recipe["vocab_size"] if model.origin == "shrunk" else None
    done = (
        settings.base_name in model.extended_from
        and settings.add_tokens == model.recipe["add_tokens"]
        and (settings.vocab_size if settings.shrink else None) == size
    )
    done = done or change_of(settings) in model.changes
    return settings.keep_model and not settings.retrain and (done or not settings.base_name)


def change_of(settings: Settings) -> str:
    """Names an extension or a shrinking. `latest` moves, so through it none is the same twice."""
    name = str(settings.base_name)
    base = str(Path(name).resolve()) if Path(name).exists() else name
    return hash_json(base, settings.add_tokens, settings.shrink and settings.vocab_size)


def named_values(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude_unset=True)


def left_out(named: dict[str, Any], run: RunOnDisk, names: Iterable[str]) -> dict[str, Any]:
    """The run's own values for those of the settings that are not named."""
    before, fields = run.manifest.settings, Settings.model_fields
    moot = {"shard_size"} if named.get("shard_format") == "nanogpt" else set()
    if named.get("enable_sampling") is False:
        moot |= {"alpha", "nbest_size"}
    return {
        name: before[name]
        for name in names
        if name not in {*named, *moot}
        and before.get(name, fields[name].default) != fields[name].default
    }


def with_last_run(named: dict[str, Any], out: Path) -> dict[str, Any]:
    """One stage runs again with the last run's settings, and those that are named."""
    last = next(kept_runs(out), None)
    if last is None:
        raise TokmillError(f"{out}: no finished run here. Make one with `tokmill run`.")
    values = left_out(named, last, (n for n in Settings.model_fields if n not in FOR_ONE_RUN))
    model = last.manifest.model
    if model and is_adapted(model) and not _asks_for_another(named, model):
        # A run that kept the model named no base, and a new one must not start from nothing.
        how = "shrink" if model.origin == "shrunk" else "extend"
        values = {name: value for name, value in values.items() if name not in ADAPTING}
        bases = {named[name] for name in ("extend", "shrink") if named.get(name)}
        values |= {how: next(iter(bases), model.extended_from[-1])}
        values |= {"add_tokens": model.recipe["add_tokens"]}
    return values | named


def _asks_for_another(named: dict[str, Any], model: ModelRecord) -> bool:
    """Such settings, as in a schedule's config, describe a model that is trained from nothing."""
    size = [] if model.origin == "shrunk" else ["vocab_size"]
    return model.kept and any(map(named.get, ["algorithm", "tokenizer", *size]))


def continued(
    settings: Settings, previous: RunOnDisk, standing: bool
) -> tuple[Settings, list[str]]:
    """The settings with which the folder goes on, and the names of those that were inherited.

    What is left out is as it was, and what is named must agree with the kept model. But `standing`
    settings give way where they only describe a model that has since been replaced on purpose.
    """
    model, named = previous.manifest.model, named_values(settings)
    assert model
    is_kept = keeps(settings, model)
    if is_kept:
        for name in _outdated(settings, model, standing):
            named.pop(name, None)
        shaping = {name: value for name, value in model.settings.items() if name in _SHAPING}
        named = shaping | {n: v for n, v in named.items() if v is not None or n not in _SHAPING}
        named |= dict.fromkeys(ADAPTING)
    inherited = left_out(named, previous, _INHERITED)
    of_datasets = _inherit_datasets(named.get("datasets", []), previous)
    merged = Settings.checked(**inherited | named)
    if not settings.retrain:
        _require_same_split(merged.valid_fraction, previous.manifest.settings, model)
    for name in _FILES if is_kept else ():
        try:
            hashes = _hashes(getattr(merged, name))
        except FileNotFoundError as error:
            raise TokmillError(
                f"{error.filename}: the kept model's {flag(name)} is gone, and the folder's runs "
                f"still read it. Put it back, or give {flag(name)} its new place."
            ) from None
        if hashes != model.recipe.get(name, []):
            raise TokmillError(
                f"{flag(name)} does not hold what it did when the kept model was made. "
                f"Put that back, {_WAY_OUT}"
            )
    return merged, [*inherited, *of_datasets]


def _inherit_datasets(datasets: list[dict[str, Any]], previous: RunOnDisk) -> list[str]:
    """Fills in what each had before, and names that as DATASET.SETTING."""
    before = {
        dataset["name"]: dataset for dataset in previous.manifest.settings.get("datasets", [])
    }
    inherited = []
    for dataset in datasets:
        for name, value in before.get(dataset["name"], {}).items():
            if name not in dataset and name in (*_INHERITED, "repeat"):
                dataset[name] = value
                inherited.append(f"{dataset['name']}.{name}")
    return inherited


def _outdated(settings: Settings, model: ModelRecord, standing: bool) -> Iterator[str]:
    """Refuses each named setting that conflicts with the model, unless it may give way."""
    named = {n: v for n, v in named_values(settings).items() if v is not None}
    named |= {name: _hashes(getattr(settings, name)) for name in _FILES if name in named}
    if "chat_template" in named:
        named["chat_template"] = _template_hash(settings)
    if shares := settings.tokenizer_shares:
        named[_SHARES] = shares
    # The settings of an extension's base are still true of it.
    is_extended = is_adapted(model)
    for name in (*_SHAPING, _SHARES, "valid_fraction"):
        was = model.recipe.get(name, {} if name == _SHARES else Settings.model_fields[name].default)
        if named.get(name, was) == was:
            continue
        earlier = (model.earlier or {}).get(name, [])
        if name == "valid_fraction":
            if standing and named[name] in earlier:
                yield name
        elif (standing or is_extended) and named[name] in earlier:
            yield name
        elif is_extended and model.earlier is None and name not in _STORED_IN_MODELS:
            yield name  # Its manifest does not say how its base was trained.
        elif name == "chat_template":
            raise TokmillError(f"--chat-template is not the kept model's. Leave it out, {_WAY_OUT}")
        elif name in _ADDABLE and was in (None, 0, []):
            raise TokmillError(
                f"the kept model has no {flag(name)}. To add it and keep every id, give "
                f"--extend {settings.out / 'latest' / 'model'} too."
            )
        elif name not in _FILES:
            raise TokmillError(
                f"{name if name == _SHARES else flag(name)} {named[name]} conflicts with the kept "
                f"model, which was made with {'none' if was in (None, {}) else was}. "
                f"Leave it out, {_WAY_OUT}"
            )


def _require_same_split(fraction: float, before: dict[str, Any], model: ModelRecord) -> None:
    least, most = before["valid_fraction"], model.recipe["valid_fraction"]
    if fraction < least:
        harm = "would move validation documents into the training shards"
    elif fraction > max(least, most):
        harm = "would hold out documents that were trained on"
    else:
        return
    raise TokmillError(f"--valid-fraction {fraction} {harm}. Keep it at {least}, {_WAY_OUT}")


def recovered(store: Store, stored: Stored | None, run: RunOnDisk, place: str) -> Stored:
    """The store and the run each have a copy of these files, and one whole copy is enough."""
    assert stored is not None
    for name, file in stored.files.items():
        if not file.matches(store.path(stored, name)):
            if not file.matches(copy := run.folder / place / name):
                raise TokmillError(f"{copy}: the kept model is damaged. Restore it, {_WAY_OUT}")
            write_atomically(store.path(stored, name), copy.read_bytes())
    return stored
