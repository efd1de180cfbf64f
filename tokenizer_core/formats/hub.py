"""Models by their names on the Hugging Face hub."""

import re
from os import PathLike
from pathlib import Path

from tokenizer_core.errors import TokmillError

_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.json)", re.ASCII)


def is_hub_name(source: str | PathLike[str]) -> bool:
    """If its first part is a folder here, it is a mistyped path, and is not sent to the hub."""
    is_name = isinstance(source, str) and _NAME.fullmatch(source)
    return bool(is_name) and not Path(source).parent.exists()


def download(name: str, patterns: list[str], ignored: list[str] | None = None) -> Path:
    why = "No file or folder has that name, so it was taken for a Hugging Face hub name."
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise TokmillError(f"{name}: the hub needs: pip install 'tokmill[hf]'. {why}") from None
    try:
        return Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns=ignored))
    except Exception as error:  # The client passes on those of its HTTP library.
        cause = str(error).strip().partition("\n")[0]
        raise TokmillError(f"{name}: could not be fetched ({cause}). {why}") from None
