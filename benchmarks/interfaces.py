"""Each feature through each interface that has it, as whole processes, from a sentence to 1 GB."""

import json
import re
import shutil
import subprocess
import sys

from benchmarks import inputs
from benchmarks.commands import OUT, server_up, tokmill
from benchmarks.documents import documents
from benchmarks.filters import SENTENCE, ids_of
from benchmarks.harness import print_row, process
from tokenizer_core import Segmenter
from tokenizer_core.settings.base import flag

SIZES = {"A sentence": 0, "1 MB": 1, "20 MB": 20, "1 GB": 1000}
_PROGRAM = """
import sys, pathlib, tokmill
lazy import polars as pl
path = pathlib.Path(sys.argv[1])
def column(): return pl.read_ndjson(path)["text"]
"""


def text_of(megabytes):
    if megabytes:
        return documents("new", megabytes)
    return inputs.made("line.jsonl", lambda path: path.write_text(json.dumps({"text": SENTENCE})))


def learnt_segmenter():
    """jieba's cut stands in for a gold file."""

    def write(path):
        lines = inputs.lines_of(inputs.text("zh", 1))
        Segmenter.train(Segmenter("jieba").cut_batch(lines).list.join(" ")).save(path)

    return inputs.made("models/learnt-segmenter.json", write)


def flags(settings):
    return [part for name, value in settings.items() for part in (flag(name), value)]


def call(statement):
    return lambda path, **how: process(sys.executable, "-c", _PROGRAM + statement, path, **how)


def command(*arguments, reads=lambda path: path):
    return lambda path, **how: tokmill(*arguments, reads(path), stdout=subprocess.DEVNULL, **how)


def flow(*arguments):
    def measure(path, **how):
        shutil.rmtree(OUT, ignore_errors=True)
        return tokmill("run", path, "--out", OUT, *arguments, **how)

    return measure


def segmenting(**settings):
    words = "--algorithm", "word", "--segmenter", "words", "--until", "segment"
    return {
        "Python": call(f"tokmill.Segmenter(**{settings}).cut_batch(column())"),
        "Command": command("segment", *flags(settings)),
        "Flow": flow(*words, *flags(settings)),
    }


def training(**settings):
    return {
        "Python": call(f"tokmill.Tokenizer.train([path], **{settings})"),
        "Flow": flow("--until", "train", *flags(settings)),
    }


def encoding(model, sampling=False):
    loaded, sample = f"tokmill.Tokenizer.load({model!r})", ["--enable-sampling"] * sampling
    return {
        "Python": call(f"{loaded}.encode_batch(column(), enable_sampling={sampling})"),
        "Command": command("encode", model, *sample),
        "Flow": flow("--tokenizer", model, *sample),
    }


def features():
    folder = inputs.model("gpt2", inputs.text("en"))
    gpt2 = str(folder)
    return {
        "Segment": segmenting(),
        "Segment as learnt": segmenting(segmenter_model=str(learnt_segmenter())),
        "Train BPE": training(),
        "Train WordPiece": training(algorithm="wordpiece"),
        "Train Unigram": training(algorithm="unigram"),
        "Train superwords": training(superword_share=0.3),
        "Train without near copies": training(dedup="near"),
        "Extend GPT-2": training(extend=gpt2, add_tokens=8000),
        "Shrink GPT-2": training(shrink=gpt2, vocab_size=32000),
        "Text to word ids": {
            "Python": call("tokmill.id_corpus([path])"),
            "Flow": flow("--algorithm", "word"),
        },
        "Encode": encoding(gpt2),
        "Encode and shuffle": {"Flow": flow("--tokenizer", gpt2, "--shuffle")},
        "Encode by sampling": encoding(gpt2, sampling=True),
        "Decode": {"Command": command("decode", gpt2, reads=lambda path: ids_of(path, folder))},
        "Score GPT-2": {
            "Flow": command("compare", "--out", OUT / "compare", "--tokenizer", gpt2, "--held-out")
        },
    }


def run(options):
    print_row("Seconds", "Interface", *SIZES, "Peak MB", header=True)
    with server_up():
        for feature, interfaces in features().items():
            for interface, measure in interfaces.items():
                wanted = [s for s in SIZES if re.search(options.only, f"{feature} {interface} {s}")]
                if not wanted:
                    continue
                measure(text_of(0), touching=False)  # Compiles.
                found = {s: measure(text_of(SIZES[s]), touching=SIZES[s] > 1) for s in wanted}
                seconds = (f"{found[s].seconds:.1f}" if s in found else "" for s in SIZES)
                print_row(feature, interface, *seconds, f"{found[wanted[-1]].megabytes:.0f}")
