"""The words rule and the learnt segmenter: their F1, and their speed against pkuseg's."""

import subprocess
import tarfile
import time
from itertools import accumulate, pairwise

import polars as pl

from benchmarks import inputs
from benchmarks.harness import WORK, print_row, process, python_of
from tokenizer_core import Segmenter
from tokenizer_core.text.rules import Rules

GOLD = ("pku", "msr", "cityu")
PKUSEG = "pkuseg-0.0.25"
# pkuseg no longer builds. spaCy's fork is the same code, and is given pkuseg's own model.
PKUSEG_JOB = """
import sys, time, spacy_pkuseg
cut, lines = spacy_pkuseg.pkuseg(sys.argv[1]).cut, open(sys.argv[2], encoding="utf-8").readlines()
cut(lines[0])
start = time.perf_counter()
words = list(map(cut, lines))
print(time.perf_counter() - start)
"""


def gold_lines(name):
    path = inputs.CORPORA / "reference" / "sighan2005" / f"{name}_test_gold.utf8"
    return [line for line in inputs.lines_of(path) if line.strip()]


def f1(segmenter, lines):
    """On the text with no spaces at all, as the bakeoff gave it out."""

    def spans(words):
        return set(pairwise(accumulate(map(len, words), initial=0)))

    gold = [line.split() for line in lines]
    cuts = segmenter.cut_batch(list(map("".join, gold))).to_list()
    right = sum(len(spans(a) & spans(b)) for a, b in zip(gold, cuts, strict=True))
    return f"{200 * right / sum(map(len, gold + cuts)):.1f}"


def print_scores():
    print_row("Word F1", "PKU", "MSR", "CityU", header=True)
    whole = list(map(gold_lines, GOLD))
    first = [lines[: len(lines) * 4 // 5] for lines in whole]
    last = [lines[len(lines) * 4 // 5 :] for lines in whole]
    for name in "jieba", "words":
        for part, golds in ("whole files", whole), ("last 20%", last):
            print_row(f"`{name}`, {part}", *(f1(Segmenter(name), lines) for lines in golds))
    for name, most in ("200 lines", 200), ("80%", None):
        scores = (f1(Segmenter.train(a[:most]), b) for a, b in zip(first, last, strict=True))
        print_row(f"Learnt from the first {name}, last 20%", *scores)


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def pkuseg_seconds(lines):
    python = python_of("pkuseg")

    def unpack(folder):
        pip = python, "-m", "pip", "download", "--quiet", "--no-deps", "--no-build-isolation"
        subprocess.run([*pip, "--dest", folder, PKUSEG.replace("-", "==")], check=True)
        with tarfile.open(folder / f"{PKUSEG}.tar.gz") as archive:
            archive.extractall(folder, filter="data")

    model = inputs.made("pkuseg", unpack) / PKUSEG / "pkuseg" / "models" / "default"
    (text := WORK / "pkuseg.txt").write_text("\n".join(lines), "utf-8")
    return float(process(python, "-c", PKUSEG_JOB, model, text).output.split()[-1])


def print_speeds(options):
    learnt, first = Segmenter.train(gold_lines("pku")), Segmenter.from_rules(Rules(name="words"))
    print_row("One thread", "Text", "Million characters a second", header=True)
    for name in "zh", "en", "mixed":
        lines = pl.Series(inputs.lines_of(inputs.text(name, options.megabytes or 20)))
        rows = {"`words` of 0.2.0": first, "`words`": Segmenter()}
        for row, segmenter in (rows | {"Learnt": learnt} if name == "zh" else rows).items():
            segmenter.cut_batch(lines[:9])
            took = seconds(lambda s=segmenter, x=lines: s.cut_batch(x, 1), options.repeats)
            speed = lines.str.len_chars().sum() / took / 1e6
            print_row(row, name, f"{speed:.1f}")
        if name == "zh" and not options.alone:
            some = lines.gather_every(20)
            theirs = some.str.len_chars().sum() / pkuseg_seconds(some.to_list()) / 1e6
            print_row("pkuseg", name, f"{theirs:.3f}; learnt is {speed / theirs:.0f}x")


def print_training(megabytes):
    """The gold files are too small, so jieba's cut of the corpus stands in for a large one."""
    wanted = 50_000 * (megabytes or 20)
    cuts = Segmenter("jieba").cut_batch(inputs.lines_of(inputs.text("zh", megabytes or 20)))
    count = int(cuts.list.len().cum_sum().search_sorted(wanted)) + 1
    lines = [" ".join(cut) for cut in cuts[:count].to_list()]
    words = sum(len(line.split()) for line in lines)
    took = seconds(lambda: Segmenter.train(lines), 1)
    print(f"Training on {words:,} words, and again to score it: {took:.1f} s")


def run(options):
    print_scores()
    print_speeds(options)
    print_training(options.megabytes)
