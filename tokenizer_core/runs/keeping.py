"""--keep-model: taking over the previous run's model, so that no id moves."""

from pathlib import Path
from typing import Any

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import write_atomically
from tokenizer_core.files.digests import hash_file
from tokenizer_core.runs.history import RunOnDisk
from tokenizer_core.runs.manifest import ModelRecord
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.base import flag
from tokenizer_core.settings.run import TRAINING, Settings

_SHAPING = [*(name for name in TRAINING if name not in ("extend", "add_tokens")), "tokenizer"]
_FILES = ("user_dict", "main_dict", "stop_words")
# An extension takes these from its base, and how that was trained is no longer known.
_FROM_THE_BASE = ["algorithm", "lowercase", "normal_form", "strip_accents", "tokenizer"]
_WAY_OUT = "or use --retrain, which changes the ids."


def shaping_settings(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=set(_SHAPING), exclude_defaults=True)


def resolved_settings(settings: Settings) -> dict[str, Any]:
    return {
        **settings.model_dump(mode="json", include={*_SHAPING, "add_tokens", "valid_fraction"}),
        "segmenter": settings.chosen_segmenter,
        "vocab_size": settings.chosen_size,
        "phrase_share": settings.chosen_phrase_share,
        **{name: _hashes(getattr(settings, name)) for name in _FILES},
    }


def _hashes(paths: Path | list[Path] | None) -> list[str]:
    return sorted(map(hash_file, [paths] if isinstance(paths, Path) else paths or []))


def keeps(settings: Settings, model: ModelRecord) -> bool:
    """An extension that is done is not done again, or a schedule would grow the model nightly."""
    done = settings.extend in model.extended_from
    done = done and settings.add_tokens == model.recipe["add_tokens"]
    return settings.keep_model and not settings.retrain and (done or not settings.extend)


def kept_settings(settings: Settings, model: ModelRecord) -> Settings:
    """What is not named is as it was for the kept model, and what is named must agree with it."""
    named = settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    binding = _FROM_THE_BASE if model.origin == "extended" else _SHAPING
    for name in binding:
        was = model.recipe.get(name)
        if name in named and name not in _FILES and name in model.recipe and named[name] != was:
            raise TokmillError(
                f"{flag(name)} {named[name]} conflicts with the kept model, which was made with "
                f"{'none' if was is None else was}. Leave it out, {_WAY_OUT}"
            )
    if model.origin != "imported" and settings.valid_fraction > model.recipe["valid_fraction"]:
        raise TokmillError(
            f"--valid-fraction {settings.valid_fraction} would hold out documents that the kept "
            f"model was trained on. Stay within {model.recipe['valid_fraction']}, {_WAY_OUT}"
        )
    inherited = {name: value for name, value in model.settings.items() if name in _SHAPING}
    merged = Settings.checked(**inherited | named | {"extend": None, "add_tokens": None})
    for name in _FILES:
        if name in binding and _hashes(getattr(merged, name)) != model.recipe[name]:
            raise TokmillError(
                f"{flag(name)} does not hold what it did when the kept model was made. "
                f"Put that back, {_WAY_OUT}"
            )
    return merged


def recovered(store: Store, stored: Stored | None, run: RunOnDisk, place: str) -> Stored:
    """The store and the run each have a copy of these files, and one whole copy is enough."""
    assert stored is not None
    for name, file in stored.files.items():
        if not file.matches(store.path(stored, name)):
            if not file.matches(copy := run.folder / place / name):
                raise TokmillError(f"{copy}: the kept model is damaged. Restore it, {_WAY_OUT}")
            write_atomically(store.path(stored, name), copy.read_bytes())
    return stored
