"""The version that the Parquet tables of words carry, and the refusal of any unknown version."""

from os import PathLike

from tokenizer_core.errors import TokmillError

TABLE_VERSION = "1"
SEGMENTED_VERSION = "2"  # Version 1 had neither `dataset` nor kept fields.
FREQUENCIES_VERSION = "2"  # Version 1 had no `documents`.
VERSION_KEY = "tokmill.format_version"
VERSIONED = {VERSION_KEY: TABLE_VERSION}


def unknown_version(path: str | PathLike[str], found: object, newest: int | str) -> TokmillError:
    return TokmillError(
        f"{path}: format version {found!r} is not one that this tokmill reads (up to {newest}). "
        "Upgrade tokmill."
    )
