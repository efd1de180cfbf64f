"""Nanoseconds per byte of text for each kernel on one thread, beside a plain pass."""

import re
import time
from functools import cache, partial

from benchmarks import inputs
from benchmarks.harness import best_of, print_row
from tokenizer_core import Segmenter, Tokenizer, count_words
from tokenizer_core.algorithms.encoding.encoder import Request
from tokenizer_core.kernels.hashing import hash_texts
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings, batches
from tokenizer_core.kernels.utf8 import entry_at
from tokenizer_core.text.characters import classes


@kernel
def classify(table, data):
    total = at = 0
    while at < len(data):
        kind, at = entry_at(table, data, at)
        total += kind
    return total


def kept(split, batch):
    words = split(batch)
    return words._replace(spans=words.spans.copy())


def steps(text):
    """By name: what prepares a batch, and what makes the function to time on it."""
    pattern = Segmenter("pattern").splitter.split
    yield "plain pass: copy the bytes", None, lambda: lambda batch: batch.data.copy()
    yield (
        "plain pass: look up each character's class",
        None,
        lambda: lambda batch: classify(classes(), batch.data),
    )
    yield "hash documents", None, lambda: hash_texts
    for name in "whitespace", "bert", "pattern", "jieba", "mixed":
        yield f"split: {name}", None, lambda name=name: Segmenter(name).splitter.split
    yield (
        "normalise: NFKC, lower case",
        None,
        lambda: Segmenter(lowercase=True, normal_form="nfkc").splitter.normalised,
    )
    yield (
        "count pattern pieces",
        partial(kept, pattern),
        lambda: partial(lambda lexicon, words: lexicon.add_spans(*words[:2]), Lexicon()),
    )
    for kind in inputs.MODELS:
        model = Tokenizer.load(inputs.model(kind, text)).model
        yield (
            f"encode split words: {kind}",
            partial(kept, Tokenizer(model).encoder.split),
            lambda model=model: partial(Tokenizer(model).encoder.encode_words, request=Request()),
        )
    bpe = Tokenizer.load(inputs.model("bpe", text))
    yield (
        "decode bpe",
        lambda batch: bpe.encode_texts(batch).to_arrow(),
        lambda: partial(bpe.decode_batch, workers=1),
    )
    counts = count_words([text], "pattern")
    yield (
        "learn 32,000 merges from the counted pieces",
        None,
        lambda: once(partial(Tokenizer.train, counts, segmenter="pattern", workers=1)),
    )


def once(work):
    """For a step that takes the whole text at once, and not batch by batch."""
    work = cache(work)
    return lambda _batch: work()


def timed(make, parts):
    work = make()
    start = time.perf_counter()
    for part in parts:
        work(part)
    return time.perf_counter() - start


def run(options):
    table = {}
    for language in "zh", "en", "mixed":
        text = inputs.text(language)
        texts = Strings.from_texts(inputs.lines_of(text))
        parts = [batch for _, batch in batches(texts)]
        for name, prepare, make in steps(text):
            if re.search(options.only, name):
                prepared = list(map(prepare, parts)) if prepare else parts
                seconds = best_of(options.repeats, partial(timed, make, prepared))
                table.setdefault(name, []).append(f"{seconds / len(texts.data) * 1e9:.2f}")
    print_row("Nanoseconds per byte", "zh", "en", "mixed", header=True)
    for name, cells in table.items():
        print_row(name, *cells)
