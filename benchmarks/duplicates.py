"""Whole runs that end with the table of near-duplicates, against a script over rensa."""

import json
import re
import shutil

from benchmarks import inputs
from benchmarks.commands import OUT, server_up, tokmill
from benchmarks.documents import documents, gigabytes
from benchmarks.harness import HERE, print_row, process, python_of
from tokenizer_core.kernels.threads import cores

MEGABYTES = 400


def ours(*paths, dedup="near"):
    shutil.rmtree(OUT, ignore_errors=True)
    flags = "--dedup", dedup, "--until", "segment", "--json"
    measure = tokmill("run", *paths, "--out", OUT, *flags)
    return measure, json.loads(measure.output)["counts"]


def run(options):
    with server_up():
        ours(documents("zh", 1))  # Compiles.
        added = "Added by `--dedup near`", "Script / added"
        print_row("Text", "tokmill", "Script", "Ratio", *added, "Dropped", "Peak MB", header=True)
        for name in "en", "zh":
            if re.search(options.only, name):
                path = documents(name, options.megabytes or MEGABYTES)
                mine, counts = min((ours(path) for _ in range(options.repeats)), key=lambda r: r[0])
                plain = min(ours(path, dedup="none")[0] for _ in range(options.repeats))
                more = mine.seconds - plain.seconds
                script = python_of("current"), HERE / "peer_duplicates.py"
                theirs = process(*script, path, name, cores())
                print_row(
                    f"{name}, {path.stat().st_size / 1e6:.0f} MB",
                    *(f"{measure.seconds:.1f} s" for measure in (mine, theirs)),
                    f"**{theirs.seconds / mine.seconds:.1f}x**",
                    *(f"{more:.1f} s", f"{theirs.seconds / more:.1f}x"),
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
