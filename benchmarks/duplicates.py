"""Whole runs that end with the table of near-duplicates, against a script over rensa."""

import json
import re
import shutil

from benchmarks import inputs
from benchmarks.commands import OUT, server_up, tokmill
from benchmarks.documents import documents, gigabytes
from benchmarks.harness import HERE, print_row, process, python_of
from tokenizer_core.kernels.threads import cores

SIZES = {"en": 964, "zh": 766}


def ours(*paths):
    shutil.rmtree(OUT, ignore_errors=True)
    flags = "--dedup", "near", "--until", "segment", "--json"
    measure = tokmill("run", *paths, "--out", OUT, *flags)
    return measure, json.loads(measure.output)["counts"]


def run(options):
    with server_up():
        ours(documents("zh", 1))  # Compiles.
        print_row("Text", "tokmill", "Script", "Ratio", "Dropped", "Peak MB", header=True)
        for name, size in SIZES.items():
            if re.search(options.only, name):
                path = documents(name, options.megabytes or size)
                mine, counts = min((ours(path) for _ in range(options.repeats)), key=lambda r: r[0])
                script = python_of("current"), HERE / "peer_duplicates.py"
                theirs = process(*script, path, name, cores())
                print_row(
                    f"{name}, {path.stat().st_size / 1e6:.0f} MB",
                    *(f"{measure.seconds:.1f} s" for measure in (mine, theirs)),
                    f"**{theirs.seconds / mine.seconds:.1f}x**",
                    f"{counts['dropped_duplicates']:,} / {int(theirs.output):,}",
                    f"{mine.megabytes:.0f} / {theirs.megabytes:.0f}",
                )
        if re.search(options.only, "memory"):
            print_row("2 GB of en", "Documents", "Dropped", "Seconds", "Peak MB", header=True)
            texts = {"documents": gigabytes("en", 2), "lines": [inputs.text("en", 2000)]}
            for kind, paths in texts.items():
                mine, counts = ours(*paths)
                found = (f"{counts[name]:,}" for name in ("documents", "dropped_duplicates"))
                print_row(f"As {kind}", *found, f"{mine.seconds:.1f}", f"{mine.megabytes:.0f}")
