"""Where each word lies in the text as it was given, in characters."""

from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.spans import END
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.splitting import Words


def offsets_in(texts: Strings, words: Words) -> tuple[Longs, Longs]:
    """The starts and the ends. Words that normalising made of one character each cover it all."""
    starts, ends = words.spans >> 32, words.spans & END
    for edits in reversed(words.edits):
        starts, ends = edits.backward_to_start(starts), edits.backward(ends)
    for positions in starts, ends:
        _count_characters(texts, words.word_offsets, positions)
    return starts, ends


@kernel
def _count_characters(texts: Strings, word_offsets: Longs, positions: Longs) -> None:
    """Turn rising positions in the bytes of all the texts into characters of each one's own."""
    for document in range(len(word_offsets) - 1):
        at, characters = texts.offsets[document], 0
        for i in range(word_offsets[document], word_offsets[document + 1]):
            while at < positions[i]:
                at, characters = at + 1, characters + (texts.data[at] & 0xC0 != 0x80)
            positions[i] = characters
