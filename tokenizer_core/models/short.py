"""One thread's way to encode one short text, with nothing allocated and nothing dispatched."""

import numpy as np

from tokenizer_core.kernels.pinning import pinned
from tokenizer_core.models.driver import Block, encode_words, id_room
from tokenizer_core.models.encoder import NO_SEEDS, Encoder
from tokenizer_core.models.work import Work
from tokenizer_core.text.splitting import ShortSplitter


class ShortEncoder(ShortSplitter):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder.splitter)
        self.ids = np.empty(id_room(self.room, self.room), np.uint32)
        room = encoder.cache, Block.of(self.room), Work.of(self.room)
        self.arguments = encoder.tables, encoder.fixed, *room, self.data, self.spans
        firsts, offsets = np.zeros((2, 2), np.int64)
        self._encode = pinned(encode_words, *self.arguments, firsts, NO_SEEDS, self.ids, offsets)
        self._first_view, self._id_view = firsts.data, self.ids.data

    def encode(self, normal_text: str) -> list[int]:
        self._first_view[1] = self.split(normal_text)
        return self._id_view[: self._encode(0)].tolist()
