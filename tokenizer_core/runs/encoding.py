"""One chunk to its pieces of shards: from the input itself, or from its stored words."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.encoding.encoded import Encoded, Sampling
from tokenizer_core.algorithms.words.encoder import cleaning_of
from tokenizer_core.counting.selection import copies_of
from tokenizer_core.counting.witnesses import Witnesses
from tokenizer_core.files.columns import read_columns, write_columns
from tokenizer_core.formats.loading import AnyTokenizer
from tokenizer_core.formats.shards.layout import Stamp, end_token_id, ids_table
from tokenizer_core.formats.shards.packing import write_piece
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.hashing import document_seeds
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.reading.chunks import Chunk, read_in_batches
from tokenizer_core.reading.documents import Documents
from tokenizer_core.runs.encoding_plan import Encoding, IdsFound, StoredPiece
from tokenizer_core.runs.stage_files import (
    CHECKED_TEXTS,
    DOCUMENTS,
    SEGMENTED,
    USAGE,
    WITNESSES,
    DatasetSize,
    Ledger,
    bytes_in,
    document_hashes,
    evenly,
    of_each_document,
    read_segmented,
    sums_by_dataset,
)
from tokenizer_core.runs.stored_model import encode_stored, model_of
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.segmented import Segmented, segment

_SAMPLE_TEXTS, _SAMPLE_BYTES = 32, 2**15


class ChunkEncoder:
    """Takes the chunk's documents a batch at a time, and holds only their ids."""

    def __init__(self, tokenizer: AnyTokenizer, stamp: Stamp, how: Encoding, threads: int) -> None:
        self._tokenizer, self._stamp, self._how, self._threads = tokenizer, stamp, how, threads
        self._end_id = end_token_id(tokenizer, how.end_token, required=False)
        self._frame = [tokenizer.bos_id if how.bos else None, self._end_id]
        self._tables: list[pa.Table] = []
        self._usage: list[Array] = []
        self._unknown_words: list[Array] = []  # Of each document, before subsampling.
        self._witnesses = Witnesses.of(stamp.vocab_size) if how.audits else None
        self._documents = 0

    def from_input(self, chunk: Chunk, folder: Path) -> IdsFound:
        ledger = Ledger()
        for documents in read_in_batches(chunk):
            ledger.add(documents)
            if len(documents):
                if not self._tables:
                    write_columns(folder / CHECKED_TEXTS, _sample_of(documents))
                texts = Strings.trusted(documents.texts)
                self._add_texts(documents.places, documents.hash, documents.ordinal, texts)
        if not (datasets := ledger.write(folder)):
            return IdsFound()
        return self._finish(document_hashes(folder), datasets, folder)

    def from_words(
        self, rules: Rules, chunk: Path, datasets: Sequence[DatasetSize], folder: Path
    ) -> IdsFound:
        segmented, places = read_segmented(chunk / SEGMENTED, with_places=True)
        hashes, ordinals, *_ = (c.to_numpy() for c in read_columns(chunk / DOCUMENTS).columns)
        if self._how.imported:  # It has its own way to cut text.
            self._add_texts(places, hashes, ordinals, segmented.joined())
        else:
            self._add_words(places, hashes, ordinals, segmented, rules)
        return self._finish(hashes, datasets, folder)

    def _add_texts(self, places: pa.Table, hashes: Array, ordinals: Array, texts: Strings) -> None:
        tokenizer, word_counts = self._tokenizer, None
        if isinstance(tokenizer, Codec) and tokenizer.model.subsample:  # That acts on cut words.
            words = segment(tokenizer.encoder.splitter, texts, self._threads)
            self._add_words(places, hashes, ordinals, words, None)
            return
        if isinstance(tokenizer, Codec) and cleaning_of(tokenizer.model).drops_any:
            all_words = tokenizer.encoder.split(texts, self._how.allow_special)
            word_counts = np.diff(all_words.word_offsets)
        encoded = tokenizer.encode_texts(texts, **self._options(hashes, ordinals))
        self._add(places, hashes, encoded, word_counts)

    def _add_words(
        self,
        places: pa.Table,
        hashes: Array,
        ordinals: Array,
        words: Segmented,
        rules: Rules | None,
    ) -> None:
        """The words are the model's own."""
        model = model_of(self._tokenizer)
        encode = partial(encode_stored, self._tokenizer, words, False)
        encoded = encode(rules, **self._options(hashes, ordinals))
        drops = model and model.traits.whole_words
        self._add(places, hashes, encoded, np.diff(words.word_offsets) if drops else None)
        if model and model.subsample:  # Drift asks what the model does not know.
            self._unknown_words.append(_occurrences(encode(workers=self._threads), model.unk_id))

    def _options(self, hashes: Array, ordinals: Array) -> dict[str, Any]:
        how = self._how
        options: dict[str, Any] = {"bos": how.bos, "allow_special": how.allow_special}
        if how.documents_before is not None:
            options["seeds"] = document_seeds(how.seed, hashes, ordinals + how.documents_before)
        if how.sampling:
            options["sampling"] = Sampling(*how.sampling)
        return options | {"end_id": self._end_id, "workers": self._threads}

    def _add(
        self, places: pa.Table, hashes: Array, encoded: Encoded, words: Array | None = None
    ) -> None:
        """`words` is each document's number of them, where the model drops some."""
        (ids, offsets), size = encoded, self._stamp.vocab_size
        if ids.max(initial=0) >= size:  # Narrowing would turn it into another token's id.
            raise ValueError(f"the encoder gave an id outside its vocabulary of {size}")
        if self._witnesses:
            wanted, _ = self._how.selection.splits(hashes, self._documents)
            self._witnesses.add(ids, offsets, hashes, wanted, self._documents)
        self._documents += len(hashes)
        self._tables.append(ids_table(places, ids, offsets, size))
        lengths, unk_id = np.diff(offsets), self._tokenizer.unk_id
        tokens, unknown = lengths - (2 - self._frame.count(None)), np.zeros_like(lengths)
        if unk_id is not None:
            unknown = _occurrences(encoded, unk_id) - self._frame.count(unk_id)
        self._usage.append(np.stack([lengths, tokens, unknown, tokens if words is None else words]))

    def _finish(self, hashes: Array, datasets: Sequence[DatasetSize], folder: Path) -> IdsFound:
        how, table = self._how, pa.concat_tables(self._tables)
        if self._witnesses:
            write_columns(folder / WITNESSES, self._witnesses.to_arrow())
        if (kind := how.format) is None:
            return IdsFound(len(table))
        lengths, tokens, unknown, undropped = np.concatenate(self._usage, axis=1)
        unknown_words = np.concatenate(self._unknown_words or [unknown])
        usage = {"tokens": undropped.astype(np.int32), "unknown": unknown_words.astype(np.int32)}
        write_columns(folder / USAGE, pa.table(usage))

        def write(stem: str, wanted: Array) -> StoredPiece:
            rows = table if wanted.all() else table.filter(wanted)
            piece = write_piece(folder / stem, [rows], kind, self._stamp)
            return stem, piece.documents, piece.ids

        trained_on, held_out = how.selection.splits(hashes)
        copies = (
            copies_of(hashes, of_each_document(datasets, how.repeats, 1), how.seed) * trained_on
        )
        passes: list[StoredPiece] = []
        for done, wanted in enumerate(_passes(copies)):
            is_again = passes and passes[-1][1] == wanted.sum()
            passes.append(passes[-1] if is_again else write(f"train-{done}", wanted))
        figures = {
            "train_documents": copies,
            "valid_documents": held_out,
            "train_ids": lengths * copies,
            "valid_ids": lengths * held_out,
            "tokens": tokens,
            "unknown": unknown,
            "dropped": undropped - tokens,
        }
        sums = {name: sums_by_dataset(datasets, values) for name, values in figures.items()}
        return IdsFound(
            documents=len(table),
            bytes=bytes_in(datasets),
            datasets=datasets,
            passes=passes,
            valid=write("valid", held_out) if held_out.any() else None,
            figures={d[0]: {name: sums[name][i] for name in sums} for i, d in enumerate(datasets)},
            frame=[None if i is None else self._tokenizer.id_to_token(i) for i in self._frame],
            unknown_words=int(unknown_words.sum()),
        )


def _occurrences(encoded: Encoded, token_id: int | None) -> Array:
    return np.diff(np.searchsorted(np.flatnonzero(encoded.ids == token_id), encoded.offsets))


def _passes(copies: Array) -> Iterator[Array]:
    return (copies > done for done in range(copies.max()))


def _sample_of(documents: Documents) -> pa.Table:
    """A few of the first batch's texts, with their places in the chunk."""
    rows = np.array(evenly(len(documents), _SAMPLE_TEXTS))
    sizes = np.diff(Strings.trusted(documents.texts).offsets)[rows]
    shortest_first = np.argsort(sizes, kind="stable")
    fitting = np.searchsorted(np.cumsum(sizes[shortest_first]), _SAMPLE_BYTES, "right")
    rows = np.sort(rows[shortest_first[:fitting]])
    places = documents.places.select(["source", "row"]).take(rows)
    return places.append_column("place", [rows]).append_column("text", documents.texts.take(rows))
