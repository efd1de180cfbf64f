"""The vocab table: reserved tokens, then the words that pass the filters, by falling count."""

from collections.abc import Iterable, Sequence

import polars as pl

from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokenizer_core.text.cleaning import Cleaning
lazy from tokenizer_core.text.cleaner import cleaner_for

UNKNOWN = "<unk>"


def passing_words[Frame: (pl.DataFrame, pl.LazyFrame)](
    ranked: Frame, barred: pl.Expr, min_freq: int, room: int | None
) -> Frame:
    passing = ranked.filter(pl.col("count") >= min_freq, ~barred)
    return passing if room is None else passing.head(room)


def _among(words: Iterable[str]) -> pl.Expr:
    return pl.col("word").is_in(pl.Series(list(words), dtype=pl.String).implode())


def without_dropped(
    table: pl.DataFrame, cleaning: Cleaning, reserved: Sequence[str] = ()
) -> pl.DataFrame:
    if not cleaning.drops_any:
        return table
    return table.filter(cleaner_for(cleaning).keeps(table["word"], reserved))


def vocab_table[Frame: (pl.DataFrame, pl.LazyFrame)](
    frequencies: Frame,
    settings: TokenizingSettings,
    stop_words: list[str],
    banned: Sequence[str] = (),
) -> Frame:
    """`id`, `word` and `count`, from the ranked frequency table. Lazy if that is.

    In a word vocabulary, a reserved token takes the count of its spelling in the text, and <unk>
    also those of the words that it stands for. To a subword model such text is only text.
    """
    ranked, reserved = frequencies.lazy().select("word", "count"), settings.reserved_tokens
    counts = dict.fromkeys(reserved, 0)
    if settings.traits.whole_words:
        if (cleaning := Cleaning.of(settings, stop_words)).drops_any:
            ranked = without_dropped(ranked.collect(), cleaning, reserved).lazy()
        room = settings.chosen_size - len(reserved)
        barred = _among(reserved)
        if banned:
            barred |= pl.col("word").str.contains_any(list(banned))
        words = passing_words(ranked, barred, settings.min_freq, room).collect().lazy()
        counts.update(ranked.filter(_among(reserved[1:])).collect().rows())
        everything, kept = (f.select(pl.sum("count")).collect().item() for f in (ranked, words))
        counts[UNKNOWN] = everything - kept - sum(counts.values())
    else:
        words = passing_words(ranked, pl.lit(False), settings.min_freq, None)
    first = pl.LazyFrame(
        list(counts.items()), {"word": pl.String, "count": pl.UInt64}, orient="row"
    )
    table = pl.concat([first, words]).with_row_index("id")
    return table if isinstance(frequencies, pl.LazyFrame) else table.collect()
