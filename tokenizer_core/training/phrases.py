"""The whole pieces that a model encodes, counted again from the corpus, for merges across words."""

from collections.abc import Iterable

import numpy as np

from tokenizer_core.kernels.hashing import document_seeds, hash_texts
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.spans import WHOLE
from tokenizer_core.kernels.strings import Strings, batches
from tokenizer_core.kernels.tallying import count_parts
from tokenizer_core.models.encoder import Encoder, with_space_before
from tokenizer_core.text.segmented import Segmented
from tokenizer_core.training.words import WeightedWords

Corpus = Iterable[Segmented | Strings]  # The training documents: as words, or as normalised text.
_SAMPLE_SEED = 1  # Validation takes the lowest hashes, so the sample must not go by those.


def count_pieces(
    encoder: Encoder, corpus: Corpus, share: float, normal: bool, workers: int | None
) -> WeightedWords:
    """Count a share of the documents, chosen by their text alone: chunks change nothing."""

    def count(part: Segmented | Strings, lexicon: Lexicon) -> None:
        texts = part.joined() if isinstance(part, Segmented) else part
        if encoder.is_raw:
            texts = with_space_before(texts, np.diff(texts.offsets) > 0)
        if share < 1:
            # In parts, so that one giant document is sampled like any other text.
            texts = WeightedWords(texts, np.ones(texts.size, np.int64)).cut_to_length().words
            draws = document_seeds(_SAMPLE_SEED, hash_texts(texts), np.zeros(1))
            texts = texts.take(np.flatnonzero(draws < share * 2.0**64).astype(np.int32))
        for _, batch in batches(texts):
            data, spans, *_ = encoder.splitter.split(batch, normal=normal)
            lexicon.add_spans(data, spans[spans & WHOLE == 0])

    return WeightedWords(*count_parts(count, corpus, workers)).cut_to_length()
