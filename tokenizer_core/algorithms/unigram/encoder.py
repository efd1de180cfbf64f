"""The Unigram encoder: the best spelling of each word, or one among a whole text's n best."""

import numpy as np

from tokenizer_core.algorithms.encoding.encoded import Encoded
from tokenizer_core.algorithms.encoding.encoder import Encoder, Request
from tokenizer_core.algorithms.unigram.lattice import UnigramTables
from tokenizer_core.algorithms.unigram.nbest import best_of, sample_among_best
from tokenizer_core.kernels.arrays import Floats, Ids, Longs
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.splitting import Words


def _as_the_library_reads(score: float) -> float:
    """It divides a number's digits by a power of ten, and so can be out in the last bit.

    That bit decides between spellings with the same pieces, such as - --- and --- -.
    """
    whole, _, fraction = repr(score).partition(".")
    return float(whole + fraction) / float(10 ** len(fraction)) if fraction.isdigit() else score


class UnigramEncoder(Encoder):
    def _build_tables(self) -> UnigramTables:
        spelling, unk_id = self.spelling, self.model.unk_id or 0
        skipped = spelling.unspellable | {unk_id}
        pieces = ["" if i in skipped else text.decode() for i, text in enumerate(spelling.texts)]
        scores = self.model.scores
        if self.model.rules.is_imported_raw:
            scores = list(map(_as_the_library_reads, scores))
        return UnigramTables.of(pieces, np.array(scores), spelling.byte_ids, unk_id)

    def nbest(self, text: Strings, n: int) -> tuple[Encoded, Floats]:
        return best_of(self.tables, self.fixed, self.split(text), n)

    def _write_ids(self, words: Words, request: Request, ids: Ids, offsets: Longs) -> int:
        sampling = request.sampling
        if sampling and sampling.nbest_size > 1:
            seeds = request.seeds_for(words)
            return sample_among_best(self.tables, self.fixed, words, seeds, sampling, ids, offsets)
        if sampling and sampling.nbest_size >= 0:  # There is only the best to draw from.
            request = request._replace(sampling=None)
        return super()._write_ids(words, request, ids, offsets)
