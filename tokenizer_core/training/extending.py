"""Adding tokens to a finished model, whose ids and merges all stay."""

import polars as pl

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.spans import WHOLE
from tokenizer_core.models.encoder import Encoder
from tokenizer_core.models.model import Model
from tokenizer_core.models.spelling import Spelling
from tokenizer_core.settings.tokenizing import MAX_VOCAB_SIZE, TokenizingSettings
from tokenizer_core.training.growing import grow
from tokenizer_core.training.keys import reads_corpus
from tokenizer_core.training.pairs import Choice
from tokenizer_core.training.phrases import Corpus, count_pieces
from tokenizer_core.training.words import WeightedWords, cell_budget


def extend_merges(
    base: Model,
    words: WeightedWords,
    corpus: Corpus | None,
    settings: TokenizingSettings,
    workers: int | None,
) -> Model:
    """Merges are learnt on the model's own encoding of its own pieces, so each can be reached."""
    if base.algorithm != "bpe":
        raise TokmillError(f"--extend is for bpe, word and char models, not for {base.algorithm}.")
    encoder = Encoder(base)
    if corpus is not None and reads_corpus(settings):
        share = cell_budget(settings.memory) / words.text_bytes
        pieces = count_pieces(encoder, corpus, share, False, workers)
    else:
        pieces = _split_again(encoder, words)
    wanted = min(settings.add_tokens or 0, MAX_VOCAB_SIZE - len(base.tokens))
    choice = Choice(ties_by_spelling=not base.byte_level, max_width=settings.max_token_length)
    return grow(base, pieces, wanted, choice, workers).model


def _split_again(encoder: Encoder, words: WeightedWords) -> WeightedWords:
    data, spans, firsts, _ = encoder.splitter.split(words.words)
    counts, ordinary = words.counts.repeat(firsts[1:] - firsts[:-1]), spans & WHOLE == 0
    lexicon = Lexicon()
    lexicon.add_spans(data, spans[ordinary], counts[ordinary])
    return WeightedWords(lexicon.words, lexicon.counts).by_count().cut_to_length()


def extend_words(base: Model, table: pl.DataFrame, wanted: int) -> Model:
    known = pl.Series([*base.tokens, *base.stop_words]).implode()
    new = table.filter(pl.col("count") > 0, ~pl.col("word").is_in(known))
    new = new.head(min(wanted, MAX_VOCAB_SIZE - len(base.tokens)))
    # Subsampling reads shares, so new counts are put on the scale of the old.
    scale = base.total_count / max(table["count"].sum(), 1)
    counts = base.counts and base.counts + [max(round(n * scale), 1) for n in new["count"]]
    return base.model_copy(update={"tokens": base.tokens + new["word"].to_list(), "counts": counts})


def origins_of(base: Model, model: Model) -> pl.DataFrame:
    """Each new token with the old ids of its text, whose embeddings can start its own."""
    old_ids = {i: [i] for i in range(len(base.tokens))}
    for left, right, merged in model.merges[len(base.merges) :]:
        old_ids[merged] = old_ids[left] + old_ids[right]
    new = range(len(base.tokens), len(model.tokens))
    return pl.DataFrame(
        {
            "id": new,
            "token": Spelling(model).readable[new.start :],
            "old_ids": [old_ids.get(i, [base.unk_id]) for i in new],
        },
        schema={"id": pl.UInt32, "token": pl.String, "old_ids": pl.List(pl.UInt32)},
    )
