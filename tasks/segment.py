"""The segment stage: a chunk of input to its words."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.digests import hash_json
from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.reading.chunks import Chunk, read_chunk
from tokenizer_core.reading.documents import Account
from tokenizer_core.runs.inputs import Inputs
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import ACCOUNTS, DatasetSize, with_text, write_segmented
from tokenizer_core.text.rules import Rules
from tokmill.tasks.cached import CachedTask, Job
from tokmill.tasks.runner import Runner

_SETTING_UP = Lock()  # So that side-by-side chunks do not each build the dictionary's trie.


class WordsFound(NamedTuple):
    documents: int = 0
    bytes: int = 0
    words: int = 0
    notices: Sequence[str] = ()
    datasets: Sequence[DatasetSize] = ()


SEGMENT = CachedTask("segment", "segment", WordsFound, "Read one chunk and cut it into words.")


def segment(runner: Runner, inputs: Inputs, rules: Rules) -> list[SegmentedChunk]:
    if inputs.stored_chunks is not None:
        runner.reuse(SEGMENT, [chunk.stored for chunk in inputs.stored_chunks])
        return inputs.stored_chunks
    with runner.stage("segment"):
        chunks = inputs.start_reading().result()
    rules_key, threads = hash_json(rules.model_dump_json()), runner.threads_each(len(chunks))
    jobs = [Job(c.label, partial(_segment, c, rules, threads), (c.key, rules_key)) for c in chunks]
    segmented = [
        SegmentedChunk(label=c.label, stored=result.stored)
        for c, result in zip(chunks, runner.run(SEGMENT, jobs), strict=True)
    ]
    if chunks and not with_text(segmented):
        first = inputs.settings.chosen_datasets[0].inputs[0]
        raise TokmillError(f"there is no text in {first}: every document is empty or skipped.")
    return segmented


def _segment(chunk: Chunk, rules: Rules, threads: int, folder: Path) -> WordsFound:
    with _SETTING_UP:
        from tokenizer_core.kernels.strings import Strings
        from tokenizer_core.text import segmented
        from tokenizer_core.text.splitting import splitter_for

        splitter = splitter_for(rules)
    documents = read_chunk(chunk)
    (folder / ACCOUNTS).write_text(json.dumps(documents.accounts))
    if not len(documents):
        return WordsFound()
    texts = Strings.trusted(documents.texts)
    words = segmented.segment(splitter, texts, threads)
    write_segmented(folder, documents, words)
    return WordsFound(
        len(documents),
        len(texts.data),
        words.word_total,
        splitter.notices,
        _sizes(documents.accounts, texts.offsets),
    )


def _sizes(accounts: list[Account], offsets: Longs) -> list[DatasetSize]:
    sizes, start = [], 0
    for name, of_dataset in groupby(accounts, lambda account: account.dataset):
        end = start + sum(account.read for account in of_dataset)
        sizes.append((name, end - start, int(offsets[end] - offsets[start])))
        start = end
    return sizes
