"""The stages in memory, for the Python calls. The flow runs the same `Recipe` on files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from typing import Any, NamedTuple, Unpack, get_args

import numpy as np
import polars as pl
import pyarrow as pa

from tokenizer_core.algorithms.encoding.encoded import NO_ID, Encoded
from tokenizer_core.algorithms.encoding.id_lists import flat_ids
from tokenizer_core.algorithms.encoding.padding import Padded, Padding, Side
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.recipe import Recipe, Trained
from tokenizer_core.algorithms.roles import usual_roles
from tokenizer_core.algorithms.words.encoder import WordIds, gather, keep_chances
from tokenizer_core.api.options import (
    Listed,
    checked_settings,
    cutting_settings,
    read_cleaning,
    warn,
)
from tokenizer_core.api.segmenter import Segmenter
from tokenizer_core.api.vocab import Vocab
from tokenizer_core.corpus.frames import is_count_table
from tokenizer_core.corpus.reading import Part, Source, TextSource, document_places
from tokenizer_core.counting.counts import checked_counts, count_texts, rank
from tokenizer_core.counting.selection import rules_for_signing
from tokenizer_core.counting.vocab import without_dropped
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.home import with_home
from tokenizer_core.formats.exporting import refuse_lost_export
from tokenizer_core.kernels.arrays import Array, Ids, Longs
from tokenizer_core.kernels.forking import refuse_if_forked
from tokenizer_core.kernels.hashing import document_seeds, hash_texts
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings, Texts, to_series
from tokenizer_core.kernels.threads import ordered_map, thread_count
from tokenizer_core.reading.documents import Documents
from tokenizer_core.settings.algorithms import SegmenterName
from tokenizer_core.settings.base import VOCAB_NAMES
from tokenizer_core.settings.calls import refuse_changed, refuse_others, refuse_unread
from tokenizer_core.settings.keywords import (
    CountingKeywords,
    TrainingKeywords,
    VocabKeywords,
    shows_keywords,
)
from tokenizer_core.settings.reading import ReadingKeywords
from tokenizer_core.settings.run import DICTIONARIES, Dedup, SourceSettings
from tokenizer_core.text.cleaner import stop_word_notices
from tokenizer_core.text.cleaning import Cleaning
from tokenizer_core.text.dictionary import rules_of
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.segmented import PART_BYTES, Segmented, count_frame, segment
from tokenizer_core.text.splitting import splitter_for, user_word_notices
lazy from tokenizer_core.counting.distinct import Distinct


@dataclass
class IdCorpus:
    frequencies: pl.DataFrame
    table: pl.DataFrame  # The vocabulary: id, word, count.
    ids: pl.Series  # A list for each document.
    unknown_share: float  # Of the ids, those that are <unk>.
    dropped_share: float  # Of the words, those that cleaning and subsampling removed.
    pad_id: int
    eos_id: int | None  # Every list ends with it.
    _places: Callable[[], pa.Table] = field(repr=False)

    @cached_property
    def documents(self) -> pl.DataFrame:
        """For each list of ids: `dataset`, `source`, `row` from 1, and the kept fields."""
        refuse_if_forked()
        return pl.DataFrame(self._places())

    @cached_property
    def vocab(self) -> Vocab:
        return Vocab.with_ids(self.table["word"], self.frequencies)

    def to_lists(self) -> list[list[int]]:
        return self.ids.to_list()

    def to_flat(self) -> Ids:
        return self.ids.explode(empty_as_null=False).to_numpy()

    def to_padded(
        self,
        max_length: int | None = None,
        *,
        pad_id: int | None = None,
        padding_side: Side = "right",
    ) -> Padded:
        """int64 `ids` and a `mask`, with a row for each row of `documents`.

        Rows are cut or padded to `max_length`, or to the longest. One that is cut keeps its end id.
        """
        pad_id = self.pad_id if pad_id is None else pad_id
        padding = Padding(max_length, pad_id, padding_side, closes=self.eos_id is not None)
        return padding(Encoded(*flat_ids(chunk)) for chunk in self.ids.get_chunks())


class _Part(NamedTuple):
    segmented: Segmented
    places: Array  # Of its distinct words, in the lexicon of the whole corpus.
    seeds: Longs | None  # For each document, if words are subsampled.


def _recipe(options: dict[str, Any], base: Model | None = None) -> Recipe[SourceSettings]:
    for alias, name in VOCAB_NAMES.items():
        if (value := options.pop(alias, None)) is not None:
            if options.get(name):
                raise TokmillError(f"{alias} is Vocab's name for {name}. Give one of the two.")
            options[name] = value
    if isinstance(segmenter := options.get("segmenter"), Segmenter):
        return _recipe_with(segmenter, options, base)
    settings, listed = checked_settings(options)
    notices: list[str] = []
    rules = listed.added_to(rules_of(settings, notices))
    recipe = Recipe(settings, base, rules, listed.stop_words)
    if not {*listed.user_dict} <= {word for word, _ in recipe.rules.user_words}:
        raise TokmillError("user_dict would do nothing: that model keeps its own dictionaries.")
    notices += [*recipe.notices, *user_word_notices(recipe.rules), *recipe.stop_word_notices()]
    warn(notices, depth=2)
    return recipe


def _recipe_with(
    segmenter: Segmenter, options: dict[str, Any], base: Model | None
) -> Recipe[SourceSettings]:
    """Its words as they are now, with what `add_word` or training has made of them."""
    rules, (stop_words, *filters) = segmenter.rules, segmenter.cleaning
    _refuse_beside_segmenter(options)
    if base or rules.whole or options.get("algorithm") not in ("word", "char"):
        raise TokmillError(
            "a Segmenter is for a new word or char model, and cannot have added_tokens there. "
            "Give the segmenter's name and its settings."
        )
    own = {"segmenter": rules.name, **dict(zip(Cleaning._fields[1:], filters, strict=True))}
    return Recipe(SourceSettings.checked(**options | own), None, rules, stop_words)


def _refuse_beside_segmenter(options: Iterable[str]) -> None:
    for name in options:
        if name in CountingKeywords.__annotations__ and name not in ReadingKeywords.__annotations__:
            raise TokmillError(f"{name} would do nothing here. Give it to the Segmenter.")


@shows_keywords(CountingKeywords)
def count_words(
    source: Source,
    segmenter: SegmenterName | Segmenter | None = None,
    *,
    with_documents: bool = False,
    workers: int | None = None,
    **options: Unpack[CountingKeywords],
) -> pl.DataFrame:
    """`word` and `count`, by falling count and then by first appearance.

    The source is a list of Paths, or a column, list or frame of texts. `with_documents` adds the
    column `documents`: how many have the word. The segmenter is `mixed`, whose counts a subword
    model can be trained from, or `words` if any words are to be dropped.
    """
    refuse_others("count_words", options, CountingKeywords)
    if options.get("keep_fields"):
        raise TokmillError("keep_fields would do nothing: a frequency table keeps no documents.")
    if isinstance(segmenter, Segmenter):
        _refuse_beside_segmenter(options)
        settings, _ = cutting_settings({"segmenter": segmenter.rules.name, **options})
        rules, cleaning = segmenter.rules, segmenter.cleaning
    else:
        settings, listed = cutting_settings({"segmenter": segmenter, **options})
        notices: list[str] = []
        rules = listed.added_to(rules_of(settings, notices))
        cleaning = read_cleaning(settings, listed, rules)
        if is_count_table(source, settings):
            _refuse_cutting(settings, listed)
        else:
            notices += [*user_word_notices(rules), *stop_word_notices(rules, cleaning)]
        warn(notices)
    table = without_dropped(_count(source, settings, rules, workers, with_documents)[0], cleaning)
    if with_documents and "documents" not in table.columns:
        return table.with_columns(documents=pl.lit(None, pl.UInt64))
    return table if with_documents else table.select("word", "count")


def _refuse_cutting(settings: SourceSettings, listed: Listed) -> None:
    reason = "a count table's words are not cut again"
    refuse_changed(settings, [*DICTIONARIES, "added_tokens"], reason)
    if listed.user_dict:
        raise TokmillError(f"user_dict would do nothing: {reason}.")


def _count(
    source: Source,
    settings: SourceSettings,
    rules: Rules,
    workers: int | None,
    with_documents: bool = False,
    dedup: Dedup = "none",
) -> tuple[pl.DataFrame, Iterable[Strings] | None]:
    """The frequency table, and the normalised documents if there are any."""
    refuse_if_forked()
    splitter = splitter_for(rules)
    if is_count_table(source, settings):
        thread_count(workers)
        refuse_unread(settings, ReadingKeywords.__annotations__)
        if dedup != "none":
            raise TokmillError("dedup would do nothing: a count table has no documents.")
        return rank(checked_counts(source, splitter)), None
    texts: Iterable[Texts] = TextSource(source, settings, workers)
    if dedup != "none":
        words = splitter_for(rules_for_signing(rules)) if dedup == "near" else None
        texts = Distinct(texts, words, workers)
    corpus = (splitter.normalised(Strings.from_texts(part)) for part in texts)
    return count_texts(texts, splitter, workers, with_documents), corpus


def train_in_memory(
    source: Source,
    options: dict[str, Any],
    base: Model | None,
    changes: list[str],
    dedup: Dedup,
    workers: int | None,
) -> Trained:
    """`changes` says what is done to the base: extend, shrink or both."""
    refuse_others("Tokenizer.train", options.keys() - {"reserved_tokens"}, TrainingKeywords)
    if dedup not in get_args(Dedup):
        raise TokmillError(f"dedup is none, exact or near, and not {dedup!r}.")
    if base:
        options = {"algorithm": base.algorithm, **options, **dict.fromkeys(changes, "given")}
    if isinstance(template := options.get("chat_template"), PathLike):
        options = options | {"chat_template": str(with_home(template).absolute())}
    recipe = _recipe(options, base)
    recipe.check()
    refuse_lost_export(recipe)
    refuse_changed(recipe.settings, ["seed"], "training draws nothing at random")
    refuse_changed(recipe.settings, ["keep_fields"], "a tokenizer keeps no documents")
    if is_count_table(source, recipe.settings) and recipe.settings.phrase_share:
        raise TokmillError("phrase_share needs text to train on, and a count table has none.")
    frequencies, corpus = _count(source, recipe.settings, recipe.rules, workers, dedup=dedup)
    total = int(frequencies["count"].sum())
    vocab = [recipe.vocab(frequencies).lazy()]  # Handed over, so that training can free it.
    del frequencies
    pa.default_memory_pool().release_unused()
    return recipe.train(vocab.pop(), total, corpus, workers)


@shows_keywords(VocabKeywords, algorithm="word")
def id_corpus(
    source: Source,
    *,
    reserved_tokens: Sequence[str] | None = None,
    max_size: int | None = None,
    workers: int | None = None,
    **options: Unpack[VocabKeywords],
) -> IdCorpus:
    """Segment, count and encode Paths or texts. The ids are those of a run's shards.

    Each text of a list, and each record of a table, has a list of ids, even an empty one.
    `reserved_tokens` and `max_size` are as in Vocab. With `eos_token`, each list ends with that.
    """
    refuse_others("id_corpus", options, VocabKeywords)
    refuse_if_forked()
    given = options.get("segmenter")
    has_spaces = given.rules.keep_spaces if isinstance(given, Segmenter) else None
    algorithm = "char" if has_spaces or options.get("keep_spaces") else "word"
    as_in_vocab = {"reserved_tokens": reserved_tokens, "max_size": max_size}
    recipe = _recipe({"algorithm": algorithm, **as_in_vocab, **options})
    settings, splitter = recipe.settings, splitter_for(recipe.rules)
    if not settings.traits.whole_words:
        raise TokmillError("id_corpus is for word and char. For subwords, use Tokenizer.train.")
    if not settings.subsample:
        refuse_changed(settings, ["seed"], "only subsample draws at random")

    def segment_part(part: Part) -> tuple[Segmented, Array, Longs | None]:
        texts, seeds = Strings.from_texts(part.texts), None
        if settings.subsample:
            seeds = document_seeds(settings.seed, hash_texts(texts), part.ordinals).view(np.int64)
        segmented = segment(splitter, texts, workers=1)
        return segmented, segmented.tally()[0], seeds

    parts, lexicon = [], Lexicon()
    origins: list[Documents] = []
    texts = TextSource(source, settings, workers, PART_BYTES // 2)
    for segmented, counts, seeds in ordered_map(segment_part, texts.parts(origins), workers):
        parts.append(_Part(segmented, lexicon.add(segmented.lexicon, counts), seeds))
    frequencies = rank(count_frame(lexicon.words, lexicon.counts))
    table = recipe.vocab(frequencies)
    vocabulary = WordIds(Strings.from_texts(table["word"]), recipe.cleaning, Vocab.unk)
    word_ids, total = vocabulary.look_up(lexicon.words), int(lexicon.counts.sum())
    keep = keep_chances(table["count"].to_numpy(), total, settings.subsample)
    eos, reserved = settings.chosen_eos, settings.reserved_tokens
    pad = settings.pad_token or usual_roles(reserved).get("pad") or eos or reserved[Vocab.unk]
    eos = settings.eos_token if reserved_tokens else eos  # As in Vocab, those only take ids.
    end_id = reserved.index(eos) if eos else NO_ID

    def encode(part: _Part) -> Encoded:
        return gather(part.segmented, word_ids[part.places], end_id, keep, part.seeds)

    encoded = list(ordered_map(encode, parts, workers))
    no_documents = pl.Series([], dtype=pl.List(pl.UInt32))
    ids = to_series("ids", [part.to_arrow() for part in encoded] or [no_documents])
    kept = sum(len(part.ids) for part in encoded) - (len(ids) if eos else 0)
    unknown = sum(len(part.ids) - int(np.count_nonzero(part.ids)) for part in encoded)
    shares = unknown / max(kept, 1), (total - kept) / max(total, 1)
    roles = reserved.index(pad), end_id if eos else None
    places = partial(document_places, origins, len(ids), texts.kept)
    return IdCorpus(frequencies, table, ids, *shares, *roles, places)
