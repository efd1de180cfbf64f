"""The vocab and train stages: frequencies to a vocab table, and that to a model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tokenizer_core.settings.run import Settings
from tokenizer_core.stages.counting import FREQUENCIES
from tokenizer_core.stages.job import Job
from tokenizer_core.stages.segmenting import training_documents
from tokenizer_core.storage.keys import hash_file, hash_json
from tokenizer_core.storage.store import Facts, Store, Stored
from tokenizer_core.storage.versions import VERSIONED
from tokenizer_core.training.keys import reads_corpus, training_key, vocab_key

if TYPE_CHECKING:
    from tokenizer_core.formats.loading import AnyTokenizer
    from tokenizer_core.models.model import Model

VOCAB = "vocab.parquet"
NEW_TOKENS = "new_tokens.parquet"


def vocab_job(store: Store, frequencies: Stored, settings: Settings) -> Job:
    work = partial(_vocab, store.path(frequencies, FREQUENCIES), settings)
    return Job("vocab", "table", store, work, vocab_key(settings), [frequencies])


def train_job(
    store: Store,
    vocab: Stored,
    chunks: Sequence[Stored],
    settings: Settings,
    base: Model | None = None,
) -> Job:
    chunks = chunks if reads_corpus(settings) and not settings.counts else []
    total, folders = vocab.facts["total_count"], [store.path(chunk) for chunk in chunks]
    reads = {
        "settings": training_key(settings),
        "total": total,
        "valid": settings.valid_fraction if chunks else None,
        "base": base and hash_json(base.model_dump_json()),
    }
    work = partial(_train, store.path(vocab, VOCAB), total, folders, settings, base)
    return Job("train", settings.algorithm, store, work, reads, [vocab, *chunks])


def _vocab(frequencies: Path, settings: Settings, folder: Path) -> Facts:
    import polars as pl

    from tokenizer_core.corpus.vocab import vocab_table

    ranked = pl.scan_parquet(frequencies, glob=False, hive_partitioning=False)
    vocab_table(ranked, settings).sink_parquet(
        folder / VOCAB, compression="lz4", statistics=False, metadata=VERSIONED
    )
    written = pl.scan_parquet(folder / VOCAB, glob=False, hive_partitioning=False)
    return {
        "entries": written.select(pl.len()).collect().item(),
        "total_count": ranked.select(pl.sum("count")).collect().item(),
    }


def _train(
    vocab: Path,
    total_count: int,
    chunks: list[Path],
    settings: Settings,
    base: Model | None,
    folder: Path,
) -> Facts:
    import polars as pl

    from tokenizer_core.tokenizer import Tokenizer
    from tokenizer_core.training.train import train_model

    corpus = (training_documents(chunk, settings.valid_fraction) for chunk in chunks)
    trained = train_model(
        pl.scan_parquet(vocab, glob=False, hive_partitioning=False),
        settings,
        total_count=total_count,
        corpus=corpus if chunks else None,
        base=base,
        workers=settings.workers,
    )
    if trained.origins is not None:
        trained.origins.write_parquet(folder / NEW_TOKENS, metadata=VERSIONED)
    return store_model(Tokenizer(trained.model), folder) | {"notices": trained.notices}


def model_of(tokenizer: AnyTokenizer) -> Model | None:
    """A tokenizer that only the tokenizers library can run has no model of ours."""
    from tokenizer_core.tokenizer import Tokenizer

    return tokenizer.model if isinstance(tokenizer, Tokenizer) else None


def store_model(tokenizer: AnyTokenizer, folder: Path) -> Facts:
    from tokenizer_core.models.files import MODEL_FILE

    tokenizer.save(folder)
    model = model_of(tokenizer)
    return {
        "hash": hash_file(folder / (MODEL_FILE if model else "tokenizer.json")),
        "algorithm": model.algorithm if model else "external",
        "size": tokenizer.vocab_size,
    }
