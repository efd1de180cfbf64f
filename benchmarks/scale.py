"""Large and awkward inputs through the whole flow, with the server up."""

import re

import numpy as np

from benchmarks import inputs
from benchmarks.commands import parts_of, server_up
from benchmarks.commands import run as run_flow
from benchmarks.harness import print_row


def random_han(path, characters=33_333_333):
    codes = np.random.default_rng(0).integers(0x4E00, 0x9FD6, characters, np.uint32)
    path.write_text(codes.tobytes().decode("utf-32-le"), encoding="utf-8")


def one_line(path):
    path.write_bytes(inputs.text("zh", 100).read_bytes().replace(b"\n", b" "))


def small_files(folder, count=100_000):
    lines = inputs.text("en").read_bytes().splitlines(keepends=True)
    for n in range(count):
        path = folder / f"{n // 1000:03}" / f"{n % 1000:03}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(lines[n * len(lines) // count : (n + 1) * len(lines) // count]))


INPUTS = {
    "zh, 60 MB": lambda: inputs.text("zh", 60),
    "zh, 600 MB": lambda: inputs.text("zh", 600),
    "zh, 2 GB": lambda: inputs.text("zh", 2000),
    "en, in one file": lambda: inputs.text("en"),
    "en, in 100,000 files": lambda: inputs.made("small-files", small_files),
    "one line of 100 MB": lambda: inputs.made("one-line.txt", one_line),
    "100 MB of random Han": lambda: inputs.made("random-han.txt", random_han),
    "a million spaces": lambda: inputs.made(
        "spaces.txt", lambda p: p.write_text(" " * 10**6 + "x")
    ),
}


def report(name, measure, stages):
    print_row(name, f"{measure.seconds:.1f}", f"{measure.megabytes:.0f}", parts_of(stages))


def run(options):
    print_row("Input", "Seconds", "Peak MB", "Seconds by part", header=True)
    with server_up():
        for name, make in INPUTS.items():
            if re.search(options.only, name):
                report(name, *run_flow(make()))
