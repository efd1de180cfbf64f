"""The Unigram encoder: the best spelling of each word, or one among a whole text's n best."""

import numpy as np

from tokenizer_core.algorithms.encoding.encoded import Encoded
from tokenizer_core.algorithms.encoding.encoder import Encoder, Request
from tokenizer_core.algorithms.unigram.lattice import UnigramTables
from tokenizer_core.algorithms.unigram.nbest import best_of, sample_among_best
from tokenizer_core.kernels.arrays import Floats, Ids, Longs
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.splitting import Words


class UnigramEncoder(Encoder):
    def _build_tables(self) -> UnigramTables:
        spelling, unk_id = self.spelling, self.model.unk_id or 0
        skipped = spelling.unspellable | {unk_id}
        pieces = ["" if i in skipped else text.decode() for i, text in enumerate(spelling.texts)]
        return UnigramTables.of(pieces, np.array(self.model.scores), spelling.byte_ids, unk_id)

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
