"""Whole commands on small inputs, where starting up counts."""

import re
import tempfile

from benchmarks import inputs
from benchmarks.commands import OUT, server_up, tokmill
from benchmarks.commands import run as run_flow
from benchmarks.harness import HERE, best_of, print_row


def commands(options):
    zh, en, sample = inputs.text("zh"), inputs.text("en"), HERE.parent / "data"

    def cached():
        run_flow(zh, fresh=False)
        return run_flow(zh, fresh=False)[0]

    def uncompiled():
        with tempfile.TemporaryDirectory() as empty:
            return run_flow(sample, TOKMILL_CACHE=empty)[0]

    def server_down():
        tokmill("dashboard", "--stop")
        return run_flow(sample)[0]

    def compare():
        return tokmill("compare", zh, "--out", OUT / "compare", *COMPARED)

    rows = {
        "`--help`": lambda: tokmill("--help"),
        "`run --help`": lambda: tokmill("run", "--help"),
        "`run data`": lambda: run_flow(sample)[0],
        "`run data`, starting the server": server_down,
        "`run data`, compiling the kernels": uncompiled,
        "`run` zh, all cached": cached,
        "`run` zh, `--algorithm word`": lambda: run_flow(zh, "--algorithm", "word")[0],
        "`run` zh, `--algorithm wordpiece`": lambda: run_flow(zh, "--algorithm", "wordpiece")[0],
        "`run` zh, `--algorithm unigram`": lambda: run_flow(zh, "--algorithm", "unigram")[0],
        "`run` en, GPT-2": lambda: run_flow(en, "--tokenizer", inputs.model("gpt2", en))[0],
        "`compare` zh, four sizes, no phrases": lambda: (run_flow(sample), compare())[1],
    }
    print_row("Command", "Seconds", "Peak MB", header=True)
    for name, measure in rows.items():
        if re.search(options.only, name):
            best = best_of(options.repeats, measure)
            print_row(name, f"{best.seconds:.2f}", f"{best.megabytes:.0f}")


COMPARED = ["--phrase-share", "0", "--vocab-size", "8000,16000,24000,32000"]


def run(options):
    with server_up():
        run_flow(HERE.parent / "data")  # Compiles.
        commands(options)
