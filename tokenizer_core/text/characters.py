"""The classes that splitting tells characters by, as one bit each in a table of code points.

They come from characters.json (Unicode 16, as Hugging Face's tokenizers has it), never from
Python's own tables, so that ids do not change with the Python version.
"""

from functools import cache

import numpy as np

from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.utf8 import CODE_POINTS
from tokenizer_core.text.steps import published, ranges

SPACE, WORD, BLANK, PYTHON_SPACE, HAN, BERT_ALONE, JIEBA, ANY = (1 << bit for bit in range(8))
JIEBA_HAN_FIRST, JIEBA_HAN_LAST = 0x4E00, 0x9FD5
ASCII_FORMS, WIDE_FORMS = slice(0x21, 0x7F), slice(0xFF01, 0xFF5F)  # ! to ~, in either width.


def members(name: str) -> list[slice]:
    """A class of characters.json, as parts of a table of code points."""
    return [slice(codes.start, codes.stop) for codes in ranges(published()[name])]


@cache
def classes() -> Array:
    known = published()
    spellings = {
        SPACE: known["space"],
        WORD: known["word"],
        BLANK: "20-20",
        PYTHON_SPACE: known["space"] + " 1c-1f",
        HAN: "3005-3005 3007-3007 3400-4dbf 4e00-9fff f900-faff 20000-323af",
        BERT_ALONE: f"{known['bert_punctuation']} {known['bert_han']}",
        # What jieba looks up in its dictionary: Han, ASCII letters and digits, and +#&._%-
        JIEBA: f"{JIEBA_HAN_FIRST:x}-{JIEBA_HAN_LAST:x} 30-39 41-5a 61-7a 23-23 25-26 2b-2b 2d-2e "
        "5f-5f",
    }
    table = np.full(CODE_POINTS, ANY, np.uint16)
    for bit, spelt in spellings.items():
        for codes in ranges(spelt):
            table[codes.start : codes.stop] |= bit
    return table
