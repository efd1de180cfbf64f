"""What superwords save on text that was set aside, and what they cost in time."""

import re

from benchmarks import inputs, set_aside
from benchmarks.harness import job, print_row
from benchmarks.jobs.case import VOCAB_SIZE
from benchmarks.published import FROM_LISTS, documents
from benchmarks.steps import GIGABPE, GIGATOKEN, Entry, Row, both_ways, ours, print_header, run_row
from tokenizer_core import Tokenizer

SUPERWORDS = {"superword_share": 0.3}
GAINS = {("en", 32_000): 0.17, ("en", 64_000): 0.23, ("zh", 32_000): 0.04}  # Over plain BPE.


class _Default(Entry):
    tool = "tokmill's default"


TRAINING = {"en": (0.25, GIGABPE), "zh": (0.5, [_Default(None, "train", {})])}


def print_gains(language, size):
    """Bytes a token. Each source counts the same in the mean, whatever its size."""
    names = list(set_aside.SOURCES[language])
    sets = [inputs.lines_of(set_aside.text(language, name)) for name in names]
    print_row(f"{language}, {size:,}", *names, "Mean gain", "Target", header=True)
    kinds = {"Plain byte-level BPE": {"segmenter": "pattern"}}
    kinds |= {"The default": {}} if language == "zh" else {}
    plain = None
    for name, settings in (kinds | {"`--superword-share 0.3`": SUPERWORDS}).items():
        tokenizer = Tokenizer.train([inputs.text(language)], vocab_size=size, **settings)
        found = [len("".join(s).encode()) / len(tokenizer.encode_texts(s).ids) for s in sets]
        plain = plain or found
        gains = [own / base - 1 for own, base in zip(found, plain, strict=True)]
        cells = (f"{own:.3f} ({gain:+.1%})" for own, gain in zip(found, gains, strict=True))
        mean, target = sum(gains) / len(gains), GAINS[language, size]
        verdict = f"{target:+.0%}" + ", missed" * (mean < target)
        print_row(name, *cells, f"{mean:+.1%}", verdict if settings is SUPERWORDS else "")
    print()


def model(language):
    def write(folder):
        Tokenizer.train([inputs.text(language)], vocab_size=VOCAB_SIZE, **SUPERWORDS).save(folder)

    return inputs.made(f"models/{language}-superwords", write)


def able_peers(folder):
    """Those that load the file, and give as many ids as we do."""
    sample, able = documents(inputs.text("mixed", 1)), {}
    expected = job(None, "encode", sample, folder).produced
    peers = [*FROM_LISTS, *GIGATOKEN, both_ways("tokie_encode")[0]]
    for name in dict.fromkeys(entry.job for entry in peers):
        try:
            able[name] = job("current", name, sample, folder).produced == expected
        except RuntimeError:
            able[name] = False
    return [entry for entry in peers if able[entry.job]]


def run(options):
    for language, size in GAINS:
        if re.search(options.only, f"quality {language} {size}"):
            print_gains(language, size)
    print_header(options)
    for language, (target, peers) in TRAINING.items():
        text = inputs.text(options.text or language, options.megabytes)
        if re.search(options.only, f"train superwords {language}"):
            row = Row("train superwords", "", target, ours("train", **SUPERWORDS), peers, unit="s")
            run_row(row, text, "", options)
        if re.search(options.only, f"encode superwords {language}"):
            peers = [] if options.alone else able_peers(model(language))
            row = Row("encode superwords", "", 2, ours("encode"), peers)
            run_row(row, documents(text), model(language), options)
