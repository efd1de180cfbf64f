"""What tokmill says to its user."""

from collections.abc import Sequence


class TokmillError(ValueError):
    """Bad input or settings. The message names the place, the cause and the way out."""


class UnknownIdError(TokmillError, IndexError):
    """An id that the vocabulary does not have."""

    @classmethod
    def among(cls, bad: object, size: int) -> UnknownIdError:
        return cls(f"id {bad} is out of range: this vocabulary has ids 0 to {size - 1}.")


class TokmillNotice(UserWarning):
    """The work succeeded, but not quite as asked."""


class InexpressibleError(TokmillError):
    """Another tool's format, or our kernels, would give other ids than this tokenizer does."""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def first_few(items: Sequence[str], most: int) -> str:
    """a, b, ..."""
    return ", ".join([*items[:most], "..."] if len(items) > most else items)
