"""A comparison's own units of cached work: sampling text, and scoring a tokenizer on it."""

import json
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tokenizer_core.algorithms.bpe import first_tokens
from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model
from tokenizer_core.counting.selection import is_validation
from tokenizer_core.evaluation.outline import spelling_of
from tokenizer_core.evaluation.reference import Reference
from tokenizer_core.evaluation.sampling import cut_to, sample, with_draws
from tokenizer_core.evaluation.scores import score
from tokenizer_core.files.digests import hash_file
from tokenizer_core.formats.loading import open_tokenizer
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.reading.chunks import Chunk, read_chunks
from tokenizer_core.reading.documents import Documents
from tokenizer_core.reporting.tokens import shown
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.comparing import CompareSettings
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner

TEXTS = "texts.parquet"
_PASSAGE_CHARACTERS = 110
_SETTING_UP = Lock()  # So that side-by-side jobs share one reference.


class SampleFound(NamedTuple):
    documents: int
    bytes: int
    has_words: bool
    skipped: int


class ScoresFound(NamedTuple):
    algorithm: str
    scores: dict[str, Any]
    passage: str  # JSON in ASCII: a stray byte is a lone surrogate, which no record can hold.


SAMPLE = CachedTask(
    "encode", "sample", SampleFound, "Draw a bounded sample of the text to score on."
)
SCORE = CachedTask("encode", "score", ScoresFound, "Score one tokenizer on the sample.")


class TestTexts(NamedTuple):
    """The sampled texts to score on. Either may be missing, and not both."""

    held_out: Result[SampleFound] | None
    gold: Result[SampleFound] | None
    words: Rules


def sample_texts(
    runner: Runner, label: str, chunks: Sequence[Chunk], fraction: float, settings: CompareSettings
) -> Result[SampleFound]:
    """Samples the validation documents, or all of them if `fraction` is 0."""
    how = fraction, settings.held_out_size, settings.seed
    work = partial(_sample, chunks, *how, settings.workers)
    return runner.run_one(SAMPLE, Job(label, work, [how, [chunk.key for chunk in chunks]]))


def score_job(
    store: Store, label: str, model: Stored | Path, size: int | None, texts: TestTexts
) -> Job:
    """`model` is trained here, and perhaps cut to `size`; or else it is a tokenizer's file."""
    samples = [result and result.stored for result in (texts.held_out, texts.gold)]
    held_out, gold = (store.path(stored, TEXTS) if stored else None for stored in samples)
    after = [stored for stored in (*samples, model) if isinstance(stored, Stored)]
    path = model if isinstance(model, Path) else store.path(model, MODEL_FILE)
    reads = hash_file(path), size, texts.words.model_dump_json(), bool(held_out), bool(gold)
    return Job(label, partial(_score, path, size, held_out, gold, texts.words), reads, after)


def _sample(
    chunks: Sequence[Chunk],
    fraction: float,
    size: int,
    seed: int,
    workers: int | None,
    folder: Path,
) -> SampleFound:
    skipped = []

    def drawn(documents: Documents) -> pl.DataFrame:
        skipped.append(sum(account.skipped for account in documents.accounts))
        hashes = documents.hash
        wanted = np.arange(len(hashes))
        if fraction:
            wanted = wanted[is_validation(hashes, fraction)]
        ordinals = documents.ordinal[wanted]
        return with_draws(documents.texts.take(wanted), hashes[wanted], ordinals, seed)

    texts = cut_to(sample(map(drawn, read_chunks(chunks, workers)), size)["text"], size)
    texts.to_frame().write_parquet(folder / TEXTS, compression="lz4")
    held, has_words = int(texts.str.len_bytes().sum()), bool(texts.str.contains(r"\S").any())
    return SampleFound(len(texts), held, has_words, sum(skipped))


@lru_cache(2)
def _reference(path: Path, words: Rules | None) -> Reference:
    """The path is named for its content. Without rules, the text is a gold file's."""
    texts = pl.read_parquet(path, glob=False)["text"]
    if words is None:
        return Reference.from_gold(texts)
    return Reference.split_by(splitter_for(words), Strings.from_texts(texts))


def _score(
    path: Path,
    size: int | None,
    held_out: Path | None,
    gold: Path | None,
    words: Rules,
    folder: Path,
) -> ScoresFound:
    with _SETTING_UP:
        reference = _reference(held_out, words) if held_out else _reference(gold, None)
        judge = _reference(gold, None) if held_out and gold else None
    tokenizer = Codec(first_tokens(read_model(path), size)) if size else open_tokenizer(path)
    spelling = spelling_of(tokenizer)
    # Short documents are followed by the next, so that there is something to see.
    first = reference.texts.rows(0, min(reference.texts.size, 20)).to_arrow().to_pylist()
    passage = " ".join(first)[:_PASSAGE_CHARACTERS]
    tokens = json.dumps([shown(spelling, i) for i in tokenizer.encode(passage)])
    return ScoresFound(
        spelling.model.algorithm, score(tokenizer, reference, judge)._asdict(), tokens
    )
