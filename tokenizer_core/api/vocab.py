"""`Vocab`: words to ids and back."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat
from os import PathLike
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from tokenizer_core.algorithms.words.encoder import WordIds
from tokenizer_core.counting.counts import checked_counts, rank
from tokenizer_core.counting.vocab import UNKNOWN, passing_words
from tokenizer_core.errors import TokmillError, UnknownIdError
from tokenizer_core.files.atomic import atomic_path
from tokenizer_core.files.home import with_home
from tokenizer_core.files.versions import TABLE_VERSION, VERSION_KEY, VERSIONED, unknown_version
from tokenizer_core.kernels.columns import is_table
from tokenizer_core.kernels.forking import refuse_if_forked
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.cleaning import Cleaning


class Vocab:
    """Tokens to ids and back, as in *Dive into Deep Learning*.

    <unk> is 0, the reserved tokens follow, then the words by falling count and first appearance.
    `tokens` is a list, a list of lists, a polars column of either, or a word/count frame.
    """

    unk = 0

    def __init__(
        self,
        tokens: Any = None,
        min_freq: int = 0,
        reserved_tokens: Sequence[str] | None = None,
        max_size: int | None = None,
    ) -> None:
        refuse_if_forked()
        if isinstance(reserved_tokens, str):
            reserved_tokens = [reserved_tokens]
        reserved = list(dict.fromkeys([UNKNOWN, *(reserved_tokens or ())]))
        if max_size is not None and max_size < len(reserved):
            raise TokmillError(f"max_size {max_size} is below the {len(reserved)} reserved tokens.")
        self._words, counts = _counted(tokens)
        # By position, since a token need not be text: d2l counts tuples of words, too.
        self._ranked = rank(
            pl.DataFrame({"count": pl.Series(counts, dtype=pl.UInt64)}).with_row_index()
        )
        taken = [at for at, word in enumerate(self._words) if word in reserved]
        room = None if max_size is None else max_size - len(reserved)
        kept = passing_words(self._ranked, pl.col("index").is_in(taken), max(min_freq, 0), room)
        self.idx_to_token: list[Any] = [
            *reserved,
            *map(self._words.__getitem__, kept["index"].to_list()),
        ]

    @classmethod
    def with_ids(cls, tokens: pl.Series, frequencies: pl.DataFrame) -> Vocab:
        """For tokens that were chosen already, in id order."""
        vocab = cls(frequencies)
        vocab.idx_to_token = tokens.to_list()
        return vocab

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Vocab:
        """Open what `save` wrote, or the vocab.parquet of a word or char run."""
        refuse_if_forked()
        path = with_home(path)
        try:
            version = pl.read_parquet_metadata(path).get(VERSION_KEY, TABLE_VERSION)
            if version != TABLE_VERSION:
                raise unknown_version(path, version, TABLE_VERSION)
            table = pl.read_parquet(path, glob=False).select("id", "word", "count")
        except (OSError, pl.exceptions.PolarsError) as error:
            raise TokmillError(f"{path}: cannot be read as a vocabulary: {error}") from None
        if table.filter(id=0)["word"].to_list() != [UNKNOWN]:
            raise TokmillError(f"{path}: not a word vocabulary: its first word is not {UNKNOWN}.")
        # A row with no id is a word that was counted, and then left out.
        return cls.with_ids(table.drop_nulls("id").sort("id")["word"], table)

    def save(self, path: str | PathLike[str]) -> None:
        refuse_if_forked()
        counts = dict(self.token_freqs)
        if not all(isinstance(word, str) for word in counts):
            raise TokmillError("only a vocabulary of strings can be saved.")
        words = [*counts, *(word for word in self if word not in counts)]
        table = pl.DataFrame(
            [(self.token_to_idx.get(word), word, counts.get(word, 0)) for word in words],
            {"id": pl.UInt32, "word": pl.String, "count": pl.UInt64},
            orient="row",
        )
        try:
            with atomic_path(with_home(path)) as draft:
                table.write_parquet(draft, metadata=VERSIONED)
        except OSError as error:
            raise TokmillError(f"{path}: cannot be written: {error.strerror or error}.") from None

    @cached_property
    def token_to_idx(self) -> dict[Any, int]:
        return dict(zip(self.idx_to_token, range(len(self)), strict=True))

    @cached_property
    def token_freqs(self) -> list[tuple[Any, int]]:
        """Every counted token with its count, the rare ones too."""
        return [(self._words[at], count) for at, count in self._ranked.rows()]

    def __len__(self) -> int:
        return len(self.idx_to_token)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.idx_to_token)

    def __contains__(self, token: Hashable) -> bool:
        return token in self.token_to_idx

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_word_ids"}

    def __getitem__(self, tokens: Any) -> Any:
        if isinstance(tokens, pl.Series):
            return self.lookup(tokens)
        if not isinstance(tokens, list | tuple):
            try:
                return self.token_to_idx.get(tokens, self.unk)
            except TypeError:  # An array or a column.
                return self[_listed(tokens)]
        if tokens and isinstance(tokens[0], str):
            try:
                return list(map(self.token_to_idx.get, tokens, repeat(self.unk)))
            except TypeError:  # A list further on.
                pass
        return [self[token] for token in tokens]

    def lookup(self, column: pl.Series) -> pl.Series:
        """The ids of a whole column of words, or of lists of words."""
        if not isinstance(column, pl.Series):
            raise TokmillError("lookup takes a polars column. For anything else, use vocab[...].")
        if column.dtype == pl.List:
            lists = column.rechunk().to_arrow()
            ids = self.lookup(pl.Series(lists.values)).to_arrow()
            return pl.Series("ids", pa.LargeListArray.from_arrays(lists.offsets, ids))
        words = Strings.from_texts(column.cast(pl.String))
        return pl.Series("ids", self._word_ids.look_up(words), pl.UInt32)

    @cached_property
    def _word_ids(self) -> WordIds:
        return WordIds(Strings.from_texts(self.idx_to_token), Cleaning(), self.unk)

    def to_tokens(self, indices: Any) -> Any:
        if hasattr(indices, "tolist"):  # An array or a tensor.
            indices = indices.tolist()
        if isinstance(indices, list | tuple | range | pl.Series):
            return [self.to_tokens(index) for index in indices]
        if not 0 <= indices < len(self):
            raise UnknownIdError.among(indices, len(self))
        return self.idx_to_token[indices]


def _counted(tokens: Any) -> tuple[list[Any], Any]:
    """The distinct tokens in order of first appearance, and their counts."""
    if isinstance(tokens, pl.Series):
        words = tokens.explode(empty_as_null=False) if tokens.dtype == pl.List else tokens
        tokens = words.to_frame("word").with_columns(count=1)
    if is_table(tokens) and not isinstance(tokens, Mapping):
        frame = checked_counts(tokens)
        return frame["word"].to_list(), frame["count"]
    if tokens is not None and not isinstance(tokens, Mapping | str):
        tokens = _listed(tokens)
        if tokens and isinstance(tokens[0], list | np.ndarray):
            tokens = chain.from_iterable(tokens)
    try:
        counter = Counter(tokens)
    except TypeError as error:
        raise TokmillError(f"expected tokens, or a list of them for each text: {error}.") from None
    return list(counter), list(counter.values())


def _listed(tokens: Any) -> list[Any]:
    if isinstance(tokens, pa.Array | pa.ChunkedArray):
        return tokens.to_pylist()
    if not isinstance(tokens, Iterable):
        raise TokmillError(f"expected tokens, not {type(tokens).__name__}.")
    if hasattr(tokens, "tolist"):
        return tokens.tolist()
    return tokens if isinstance(tokens, list) else list(tokens)
