"""A comparison's own units of cached work: sampling text, and scoring a tokenizer on it."""

import json
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from xxhash import xxh3_128_hexdigest

from tokenizer_core.algorithms.bpe import first_tokens
from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model
from tokenizer_core.evaluation.by_dataset import score_datasets
from tokenizer_core.evaluation.outline import spelling_of
from tokenizer_core.evaluation.reference import Reference
from tokenizer_core.evaluation.sampling import sample_of_datasets, with_draws
from tokenizer_core.evaluation.scores import score
from tokenizer_core.evaluation.scripts import passages_by_script
from tokenizer_core.files.digests import hash_file, hash_json
from tokenizer_core.formats.loading import AnyTokenizer, open_tokenizer
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.reading.chunks import Chunk, read_chunks
from tokenizer_core.reading.documents import Documents
from tokenizer_core.reporting.tokens import shown
from tokenizer_core.runs.stage_files import Selection
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.algorithms import USES_JIEBA
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner

TEXTS = "texts.parquet"
OTHER_INPUTS = "other inputs"
_SETTING_UP = Lock()  # So that side-by-side jobs share one reading of the samples.
Selected = tuple[Chunk, Selection]


class SampleFound(NamedTuple):
    documents: int
    bytes: int
    has_words: bool
    skipped: int


class ScoresFound(NamedTuple):
    algorithm: str
    identity: str
    has_end_token: bool
    scores: dict[str, Any]
    datasets: list[Any]  # The fields of each `DatasetScores`.
    passages: str  # JSON in ASCII: a stray byte is a lone surrogate, which no record can hold.


SAMPLE = CachedTask(
    "encode", "sample", SampleFound, "Draw a bounded sample of the text to score on."
)
SCORE = CachedTask("encode", "score", ScoresFound, "Score one tokenizer on the sample.")


class Drawing(NamedTuple):
    """Which documents to sample. Datasets that are not `apart` count as one."""

    size: int
    seed: int
    apart: list[str]
    validation: bool = False  # The validation documents, and not the training ones.


class TestTexts(NamedTuple):
    """The samples to score on, of which one may be missing, and the bigram model's, if any."""

    held_out: Result[SampleFound] | None
    gold: Result[SampleFound] | None
    training: Result[SampleFound] | None
    words: Rules


class _Texts(NamedTuple):
    reference: Reference
    datasets: Array  # Of each of its texts.
    gold: Reference | None
    training: Strings | None
    passages: dict[str, str]


def sample_texts(
    runner: Runner, label: str, chunks: Sequence[Selected], drawing: Drawing
) -> Result[SampleFound]:
    work = partial(_sample, chunks, drawing, runner.workers)
    reads = drawing, [(chunk.key, selection.key) for chunk, selection in chunks]
    return runner.run_one(SAMPLE, Job(label, work, reads))


def score_job(
    store: Store, label: str, model: Stored | Path, size: int | None, texts: TestTexts
) -> Job:
    """`model` is trained here, and perhaps cut to `size`; or else it is a tokenizer's file."""
    samples = [result and result.stored for result in texts[:3]]
    paths = tuple(store.path(stored, TEXTS) if stored else None for stored in samples)
    after = [stored for stored in (*samples, model) if isinstance(stored, Stored)]
    path = model if isinstance(model, Path) else store.path(model, MODEL_FILE)
    reads = hash_file(path), size, texts.words.model_dump_json(), list(map(bool, paths))
    return Job(label, partial(_score, path, size, paths, texts.words), reads, after)


def _sample(
    chunks: Sequence[Selected], drawing: Drawing, workers: int, folder: Path
) -> SampleFound:
    skipped = []

    def drawn(documents: Documents, selection: Selection) -> pl.DataFrame:
        accounts, hashes = documents.accounts, documents.hash
        skipped.append(sum(account.skipped for account in accounts))
        wanted = np.flatnonzero(selection.splits(hashes)[drawing.validation])
        names = [a.dataset if a.dataset in drawing.apart else OTHER_INPUTS for a in accounts]
        files = np.repeat(np.arange(len(accounts)), [account.read for account in accounts])
        texts, ordinals = documents.texts.take(wanted), documents.ordinal[wanted]
        frame = with_draws(texts, hashes[wanted], ordinals, drawing.seed)
        return frame.with_columns(dataset=pl.Series(names, dtype=pl.String).gather(files[wanted]))

    plain, selections = zip(*chunks, strict=True)
    frames = map(drawn, read_chunks(plain, workers), selections, strict=False)
    found = sample_of_datasets(frames, drawing.size, max(len(drawing.apart), 1))
    found.drop("draw").write_parquet(folder / TEXTS, compression="lz4")
    texts = found["text"]
    held, has_words = int(texts.str.len_bytes().sum()), bool(texts.str.contains(r"\S").any())
    return SampleFound(len(texts), held, has_words, sum(skipped))


@lru_cache(1)
def _texts(paths: tuple[Path | None, ...], words: Rules) -> _Texts:
    """Each path is named for its content."""
    held_out, gold, training = (pl.read_parquet(p, glob=False) if p else None for p in paths)
    judge = None if gold is None else Reference.from_gold(gold["text"])
    learnt = None if training is None else Strings.from_texts(training["text"])
    if held_out is None:
        assert judge and gold is not None
        reference, datasets = judge, gold["dataset"]
    else:
        reference = Reference.split_by(splitter_for(words), Strings.from_texts(held_out["text"]))
        datasets = held_out["dataset"]
    passages = passages_by_script([reference.texts, *([] if learnt is None else [learnt])])
    return _Texts(reference, datasets.to_numpy(), judge, learnt, passages)


def _score(
    path: Path, size: int | None, samples: tuple[Path | None, ...], words: Rules, folder: Path
) -> ScoresFound:
    with _SETTING_UP:
        reference, datasets, gold, training, passages = _texts(samples, words)
    tokenizer = Codec(first_tokens(read_model(path), size)) if size else open_tokenizer(path)
    spelling = spelling_of(tokenizer)
    scores = score(tokenizer, reference, None if gold is reference else gold)
    if not gold and spelling.model.rules.name in USES_JIEBA:  # Its cuts are the judge's own.
        scores = scores._replace(boundary_precision=None, boundary_recall=None)
    tokens = {
        script: [shown(spelling, i) for i in tokenizer.encode(passage)]
        for script, passage in passages.items()
    }
    return ScoresFound(
        spelling.model.algorithm,
        _identity(tokenizer),
        tokenizer.eos_id is not None,
        scores._asdict(),
        score_datasets(tokenizer, reference.texts, datasets, training),
        json.dumps(tokens),
    )


def _identity(tokenizer: AnyTokenizer) -> str:
    """For a model of ours, the hash by which a run's manifest and shards name it."""
    if isinstance(tokenizer, Codec):
        return xxh3_128_hexdigest(tokenizer.model.file_content())
    return hash_json(tokenizer.content)
