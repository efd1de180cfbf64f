"""The main steps' ratios on small and large texts."""

import re

from benchmarks import inputs
from benchmarks.harness import print_row
from benchmarks.steps import ROWS, model_for, shown, side_by_side, source_of

JOBS = (
    *("jieba cut, all threads", "train BPE, no jieba", "train WordPiece", "train Unigram"),
    *("encode BPE", "encode WordPiece", "encode Unigram", "decode BPE"),
)
TEXTS = {
    "1 MB": lambda name: inputs.text(source_of(name), 1),
    "Ten times": inputs.ten_times,
}


def cell(row, name, column, repeats):
    # SentencePiece would train for most of an hour.
    text = (row.name, column) != ("train Unigram", "Ten times") and TEXTS[column](name)
    if not text:
        return ""
    repeats = min(repeats, 2) if column == "Ten times" else repeats
    mine, theirs, tool = side_by_side(row, text, model_for(row, name), repeats)
    return f"**{theirs.seconds / mine.seconds:.1f}x** {tool} ({shown(mine, row.unit, text)})"


def run(options):
    print_row("Job", "Text", *TEXTS, header=True)
    for row in ROWS:
        for name in row.texts.split() if row.name in JOBS else ():
            wanted = [c for c in TEXTS if re.search(options.only, f"{row.name} {name} {c}")]
            if wanted:
                cells = (cell(row, name, c, options.repeats) if c in wanted else "" for c in TEXTS)
                print_row(row.name, name, *cells)
