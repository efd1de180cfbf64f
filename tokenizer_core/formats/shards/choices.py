"""What is decided before a shard is written: id width, end token, split and order."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.sharding import ShardFormat


class _Vocabulary(Protocol):
    @property
    def eos_id(self) -> int | None: ...
    def token_to_id(self, token: str, /) -> int | None: ...
    def id_to_token(self, token_id: int, /) -> str | None: ...


def id_type(shard_format: ShardFormat, vocab_size: int) -> np.dtype:
    """The narrowest type of the format that holds the largest id."""
    if vocab_size <= 2**16:
        return np.dtype("<u2")
    if shard_format == "nanogpt":
        raise TokmillError(
            f"--shard-format nanogpt holds ids up to 65535, and this tokenizer has ids up to "
            f"{vocab_size - 1}. Use a smaller vocabulary, or megatron, datatrove or parquet."
        )
    return np.dtype("<i4" if shard_format == "megatron" else "<u4")


def end_token_id(tokenizer: _Vocabulary, end_token: str | None, *, required: bool) -> int | None:
    """The id that ends each document. It is `required` of a tokenizer trained elsewhere."""
    if end_token is None:
        if required and tokenizer.eos_id is None:
            raise TokmillError(
                "This tokenizer names no end-of-text token. Choose one of its tokens with "
                "--end-token, such as '<|endoftext|>' or '[SEP]'."
            )
        return tokenizer.eos_id
    found = tokenizer.token_to_id(end_token)
    if found is None or tokenizer.id_to_token(found) != end_token:
        own = tokenizer.eos_id
        advice = "" if own is None else f" Its own is {tokenizer.id_to_token(own)!r}."
        raise TokmillError(f"--end-token {end_token!r} is not a token of this tokenizer.{advice}")
    return found


def scrambled(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's step: a permutation of the 64-bit integers, the same under any NumPy."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def shuffle_keys(seed: int, start: int, stop: int) -> NDArray[np.uint64]:
    """A shuffle sorts the documents by these keys, here of those numbered from start to stop."""
    origin = scrambled(np.array([seed], np.uint64))
    return scrambled(np.add(origin, np.arange(start, stop, dtype=np.uint64)))


def is_validation(hashes: NDArray[np.uint64], fraction: float) -> NDArray[np.bool_]:
    """Which documents are held out, by the hash of their text alone. A larger share only adds."""
    # Scrambled, so that no other sample drawn from these hashes leans towards one split.
    return scrambled(~np.asarray(hashes, np.uint64)) < np.uint64(int(fraction * 2**64))
