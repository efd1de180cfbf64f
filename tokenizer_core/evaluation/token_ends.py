"""Every token of some texts, and the byte at which it ends in the texts laid end to end."""

import numpy as np

from tokenizer_core.formats.library import LibraryTokenizer
from tokenizer_core.formats.loading import AnyTokenizer
from tokenizer_core.kernels.arrays import Ids, Longs
from tokenizer_core.kernels.strings import Strings, batches
from tokenizer_core.models.offsets import locate_tokens


def ids_and_ends(tokenizer: AnyTokenizer, texts: Strings) -> tuple[Ids, Longs | None]:
    """There are no ends where tokenizers 1.x does the encoding, since it gives no offsets."""
    all_ids, all_ends = [], []
    for first, batch in batches(texts):
        if isinstance(tokenizer, LibraryTokenizer):
            ids, ends = _by_library(tokenizer, batch)
        else:
            ids, edges = locate_tokens(tokenizer.encoder, batch)
            ends = edges[1::2]
        if ends is None:
            return tokenizer.encode_texts(texts).ids, None
        all_ids.append(ids)
        all_ends.append(ends + texts.offsets[first])
    return np.concatenate(all_ids), np.concatenate(all_ends)


def _by_library(tokenizer: LibraryTokenizer, texts: Strings) -> tuple[Ids, Longs | None]:
    strings = texts.to_arrow().to_pylist()
    with tokenizer.errors_named():
        found = tokenizer.text_only.encode_batch(strings, add_special_tokens=False)
    ids = np.array([i for encoding in found for i in encoding.ids], np.uint32)
    if not hasattr(found[0], "offsets"):
        return ids, None
    char_starts = np.append(np.flatnonzero(texts.data & 0xC0 != 0x80), len(texts.data))
    ends = np.array([end for encoding in found for _, end in encoding.offsets], np.int64)
    ends += np.repeat(np.searchsorted(char_starts, texts.offsets[:-1]), list(map(len, found)))
    return ids, char_starts[ends]
