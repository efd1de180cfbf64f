"""Whole processes: the flow against the glue that it replaces, the filters, and start-up."""

import re
import tempfile
from itertools import product

from benchmarks import inputs
from benchmarks.commands import OUT, PARTS, server_up, tokmill
from benchmarks.commands import run as run_flow
from benchmarks.harness import HERE, best_of, print_row, process, python_of


def against_glue(options):
    print_row(
        "Run",
        "tokmill",
        "Glue",
        "Ratio",
        "Peak MB",
        PARTS,
        header=True,
    )
    for (label, make), name in product(inputs.SIZES.items(), ("zh", "en", "mixed")):
        if not re.search(options.only, f"glue {name} {label}"):
            continue
        text = make(name)
        size = round(text.stat().st_size / 1e6)
        command = python_of("current"), HERE / "glue.py", text, OUT, *["--jieba"] * (name != "en")
        glue = best_of(options.repeats, lambda command=command: process(*command))
        for flags in (["--phrase-share", "0"], []) if name == "zh" else ([],):
            mine, stages = best_of(options.repeats, lambda f=flags, t=text: run_flow(t, *f))
            print_row(
                f"{name}, {size} MB" + (", no phrases" if flags else ""),
                f"{mine.seconds:.1f} s",
                f"{glue.seconds:.1f} s",
                f"**{glue.seconds / mine.seconds:.2f}x**",
                f"{mine.megabytes:.0f} / {glue.megabytes:.0f}",
                ", ".join(f"{part:.1f}" for part in stages.values()),
            )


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


def shard_formats(options):
    print_row("Shard format, en", "Encode stage", "Added", header=True)
    formats = [
        "parquet",
        "megatron",
        "nanogpt",
        "datatrove",
        "megatron --shuffle",
        "parquet --shuffle",
    ]
    plain = 0
    for name in formats:
        arguments = inputs.text("en", 695), "--shard-format", *name.split()
        seconds = best_of(options.repeats, lambda a=arguments: run_flow(*a)[1]["encode"])
        plain = plain or seconds
        print_row(name, f"{seconds:.2f} s", f"{seconds / plain - 1:.0%}")


def run(options):
    with server_up():
        run_flow(HERE.parent / "data")  # Compiles.
        against_glue(options)
        print()
        commands(options)
        if re.search(options.only, "shard formats"):
            print()
            shard_formats(options)
