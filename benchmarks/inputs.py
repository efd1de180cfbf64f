"""The texts and models that the benchmarks run on, made once and kept in the work folder."""

import gzip
import io
import os
import random
import re
import subprocess
import tarfile
import tempfile
import warnings
from pathlib import Path

import pyarrow as pa

from benchmarks.harness import HERE, WORK
from benchmarks.jobs.case import VOCAB_SIZE
from tokenizer_core import Tokenizer
from tokenizer_core.files.atomic import atomic_path

CORPORA = Path(os.environ.get("TOKMILL_CORPORA", HERE.parent.parent / "shared" / "corpora"))
MANUAL = "linux-doc-6.1"  # A Debian 12 package.
MODELS = {
    "bpe": {},
    "wordpiece": {"algorithm": "wordpiece"},
    "unigram": {"algorithm": "unigram", "segmenter": "raw"},
}


def made(name, write):
    if not (WORK / name).exists():
        with atomic_path(WORK / name) as draft:
            write(draft)
    return WORK / name


def lines_of(path):
    with pa.input_stream(path) as stream:
        lines = stream.read().decode("utf-8-sig").replace("\r", "").split("\n")
    return [line for line in lines if line]


def text(name, megabytes=None):
    """zh, en, mixed, or a file of your own; whole, or brought to about this size."""
    source = Path(name) if Path(name).is_file() else CORPORA / f"{name}.txt.zst"
    stem = source.name.partition(".")[0]

    def write(path):
        lines = lines_of(source)
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(
                line + "\n" for line in (resized(lines, megabytes) if megabytes else lines)
            )

    return made(f"{stem}-{megabytes}MB.txt" if megabytes else f"{stem}.txt", write)


def manual():
    """Text that nothing was tuned on: the Linux manual's lines without Han."""

    def fetch(path):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["apt-get", "-qq", "download", MANUAL], cwd=folder, check=True)
            unpack = ["dpkg-deb", "--fsys-tarfile", *Path(folder).iterdir()]
            archive = io.BytesIO(subprocess.check_output(unpack))
        with tarfile.open(fileobj=archive) as files:
            pages = [page for page in files if page.isfile() and page.name.endswith(".rst.gz")]
            path.write_bytes(b"".join(gzip.decompress(files.extractfile(p).read()) for p in pages))

    def write(path):
        lines, han = lines_of(made(MANUAL, fetch)), re.compile("[\u4e00-\u9fff]")
        kept = (line for line in lines if not han.search(line))
        path.write_bytes("".join(line + "\n" for line in kept).encode())

    return made("manual-en.txt", write)


def ten_times(name):
    return text(name, round(text(name).stat().st_size / 1e5))


SIZES = {"1 MB": lambda name: text(name, 1), "Whole": text, "Ten times": ten_times}


def resized(lines, megabytes):
    """An even sample; or repeats, each line with a new word, so that the lexicon keeps growing."""
    draw, share = random.Random(0), megabytes * 1e6 / sum(len(line.encode()) + 1 for line in lines)
    yield from (line for line in lines if draw.random() < share)
    room = megabytes * 1e6 * (1 - 1 / share)
    while room > 0:
        for line in lines:
            line += " " + "".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=8))
            room -= len(line.encode()) + 1
            yield line
            if room <= 0:
                return


def model(kind, corpus):
    """Trained by us, and exported, so that every tool encodes with the same model."""

    def write(folder):
        if kind == "gpt2":
            Tokenizer.load("openai-community/gpt2").save(folder)
            return
        with warnings.catch_warnings(action="ignore"):
            tokenizer = Tokenizer.train([corpus], vocab_size=VOCAB_SIZE, **MODELS[kind])
            tokenizer.save(folder)
            if kind == "unigram":
                tokenizer.export("sentencepiece", folder / "sentencepiece.model")

    return made(f"models/{corpus.stem}-{kind}", write)
