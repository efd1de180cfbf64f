"""Each step through the Python API, against the fastest peer at the same work."""

import re
from typing import NamedTuple

from benchmarks import inputs, set_aside
from benchmarks.harness import best_of, job, print_row
from benchmarks.jobs.case import CALLS

SMALL = 2e6  # Bytes. On such a text, the target is only to be level with the peer.


class Entry(NamedTuple):
    peers: str | None
    job: str
    options: dict

    @property
    def tool(self):
        return self.job.replace("old_tokenizers", "tokenizers").partition("_")[0] + (
            " 0.23" if self.peers == "old" else ""
        )


def ours(name, **options):
    return Entry(None, name, options)


def peer(name, peers="current", **options):
    return Entry(peers, name, options)


class Row(NamedTuple):
    name: str
    texts: str
    target: float | dict[str, float] | None  # The peer's time over ours; or that by text.
    ours: Entry
    peers: list[Entry]
    model: str = ""
    unit: str = "MB/s"


def both_ways(name):
    return [peer(name), peer(name, file=True)]


GIGATOKEN = [peer("gigatoken_encode", given=way) for way in ("column", "bytes", "file")]
BPE = [peer(f"{name}_encode") for name in ("tokenizers", "gigatoken", "snaptokens")]
BPE += [*GIGATOKEN, *both_ways("tokie_encode")]
WORDPIECE = [peer("tokenizers_encode"), *both_ways("nanotoken_encode"), *both_ways("tokie_encode")]
FROM_LISTS = [entry for entry in BPE if not entry.options]
GIGABPE, ALL = [peer("gigabpe_train")], "zh en mixed"
SAMPLING = {"enable_sampling": True, "alpha": 0.1, "nbest_size": -1}
ROWS = [
    Row("jieba cut, one thread", "zh", None, ours("cut", workers=1), [peer("rjieba_cut")]),
    Row("jieba cut, all threads", "zh", 6, ours("cut", workers=None), [peer("rjieba_cut")]),
    Row(
        "jieba cut, all threads, from a list",
        "zh",
        None,
        ours("cut", workers=None, column=False),
        [peer("rjieba_cut")],
    ),
    Row(
        "train BPE, no jieba",
        ALL,
        {"zh": 4, "en": 2},
        ours("train", segmenter="pattern"),
        GIGABPE,
        unit="s",
    ),
    Row("train BPE, with phrases", "zh", 4, ours("train"), GIGABPE, unit="s"),
    Row(
        "train WordPiece",
        "zh en",
        {"zh": 8, "en": 5},
        ours("train", algorithm="wordpiece"),
        [peer("tokenizers_train_wordpiece", "old")],
        unit="s",
    ),
    Row(
        "train Unigram",
        "zh en",
        {"zh": 30, "en": 10},
        ours("train", algorithm="unigram", segmenter="raw"),
        [peer("sentencepiece_train")],
        unit="s",
    ),
    Row("encode BPE", ALL, {"zh": 6, "en": 2}, ours("encode"), BPE, "bpe"),
    Row("encode BPE, from a list", "zh en", None, ours("encode", column=False), FROM_LISTS, "bpe"),
    Row("encode GPT-2", "en", 2, ours("encode"), BPE, "gpt2"),
    Row("encode WordPiece", ALL, {"zh": 5, "en": 3}, ours("encode"), WORDPIECE, "wordpiece"),
    Row(
        "encode Unigram",
        ALL,
        {"zh": 7, "en": 10},
        ours("encode"),
        [peer("sentencepiece_encode")],
        "unigram",
    ),
    Row(
        "sample Unigram",
        "zh en",
        None,
        ours("encode", **SAMPLING),
        [peer("sentencepiece_encode", **SAMPLING)],
        "unigram",
    ),
    Row("decode BPE", "zh en", None, ours("decode"), [peer("tokenizers_decode")], "bpe"),
    Row("one call: cut", "zh", 1, ours("cut_one"), [peer("rjieba_cut", one=True)], unit="µs"),
    Row(
        "one call: encode",
        "zh en",
        0.5,
        ours("encode_one"),
        [peer("tokenizers_encode_one")],
        "bpe",
        "µs",
    ),
    Row(
        "one call: decode",
        "zh en",
        None,
        ours("decode_one"),
        [peer("tokenizers_decode", one=True)],
        "bpe",
        "µs",
    ),
    Row(
        "one call: offsets",
        "zh en",
        None,
        ours("offsets_one"),
        [peer("old_tokenizers_offsets", "old")],
        "bpe",
        "µs",
    ),
    Row("load a model", "zh", None, ours("load"), [peer("tokenizers_load")], "bpe", "s"),
    Row(
        "file to word ids",
        "en",
        10,
        ours("word_ids", segmenter="whitespace"),
        [peer("recipe_word_ids", segmenter="whitespace")],
        unit="s",
    ),
    Row(
        "file to word ids",
        "zh",
        50,
        ours("word_ids", segmenter="jieba"),
        [peer("recipe_word_ids", segmenter="jieba")],
        unit="s",
    ),
    Row("Vocab from lists", "en", 1, ours("vocab"), [peer("recipe_vocab")], unit="s"),
]


def shown(measure, unit, text):
    value = {
        "MB/s": text.stat().st_size / 1e6 / measure.seconds,
        "µs": measure.seconds / CALLS * 1e6,
        "s": measure.seconds,
    }[unit]
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def measure(entry, text, model):
    return job(entry.peers, entry.job, text, model, **entry.options)


def side_by_side(row, text, model, repeats):
    """Our best run, the peers' best, and whose that is. They take turns, as the machine drifts.

    After the first round, only peers within half as much again of the best go on. One that takes
    over ten seconds has a single run.
    """
    mine, theirs, peers = [], [], row.peers
    for _ in range(repeats):
        mine.append(measure(row.ours, text, model))
        tried = [(measure(entry, text, model), entry) for entry in peers]
        theirs += [(found, entry.tool) for found, entry in tried]
        limit = min(1.5 * min(theirs)[0].seconds, 10)
        if len(mine) == 1:
            peers = [entry for found, entry in tried if found.seconds <= limit]
    return min(mine), *min(theirs)


def source_of(name):
    return name if name == "mixed" else set_aside.for_speed(name)


def model_for(row, name):
    """An encoder's model is trained on the corpus of that name, whatever the text."""
    return row.model and inputs.model(row.model, inputs.text(name))


def run_row(row, text, model, options):
    if options.alone:
        mine = best_of(options.repeats, lambda: measure(row.ours, text, model))
        print_row(row.name, text.stem, shown(mine, row.unit, text), f"{mine.megabytes:.0f}")
        return
    mine, theirs, tool = side_by_side(row, text, model, options.repeats)
    ratio, target = theirs.seconds / mine.seconds, ""
    if row.target:
        target = f"{row.target:g}x" + (", missed" if ratio < row.target else "")
    print_row(
        row.name,
        text.stem,
        shown(mine, row.unit, text),
        f"{tool} {shown(theirs, row.unit, text)}",
        f"**{ratio:.2f}x**",
        target,
        f"{mine.megabytes:.0f} / {theirs.megabytes:.0f}",
        f"{theirs.produced / mine.produced:.3f}",
    )


def print_header(options):
    against = () if options.alone else ("Fastest peer", "Ratio", "Target")
    output = () if options.alone else ("Peer's output / ours",)
    print_row("Job", "Text", "tokmill", *against, "Peak MB", *output, header=True)


def run(options):
    print_header(options)
    for row in ROWS:
        for name in row.texts.split():
            if re.search(options.only, f"{row.name} {name}"):
                target = row.target.get(name) if isinstance(row.target, dict) else row.target
                text = inputs.text(options.text or source_of(name), options.megabytes)
                if target and text.stat().st_size < SMALL:
                    target = 1
                run_row(row._replace(target=target), text, model_for(row, name), options)
