"""Whole runs to Megatron shards, against the fastest script. The tools take turns."""

import re
import shutil
from operator import itemgetter

from xxhash import xxh3_128

from benchmarks.commands import OUT, parts_of, server_up
from benchmarks.commands import run as run_flow
from benchmarks.documents import documents, gigabytes
from benchmarks.harness import HERE, WORK, print_row, process, python_of
from tests.published import fetched
from tokenizer_core import Tokenizer

MEGATRON = "--shard-format", "megatron"
ENCODERS = "gigatoken", "snaptokens", "tokenizers"
THEIRS = WORK / "glue"
# The text, its megabytes and its format; the tokenizer, or None to train one; the target.
JOBS = [
    ("en", 964, "jsonl", "gpt2", 2),
    ("en", 964, "parquet", "gpt2", None),
    ("manual", 964, "jsonl", "gpt2", None),
    ("en", 964, "jsonl", "qwen3", 2),
    ("zh", 766, "jsonl", "qwen3", 2.5),
    ("zh", 766, "jsonl", "deepseek-v3", 2.5),
    ("en", 964, "jsonl", None, 2),
    ("manual", 964, "jsonl", None, None),
    ("zh", 766, "jsonl", None, None),
    ("en", 70, "jsonl", "gpt2", None),
    ("en", 70, "jsonl", None, None),
    ("zh", 56, "jsonl", None, None),
    ("en", 1, "jsonl", None, None),
]


def given(model):
    return ["--tokenizer", fetched(model)] if model else []


def digest(paths):
    total = xxh3_128()
    for path in sorted(paths):
        total.update(path.read_bytes())
    return total.hexdigest()


def disk_use():
    """The whole output folder's bytes over those of its ids and their indexes."""
    files = {path.stat().st_ino: path.stat().st_size for path in OUT.rglob("*") if path.is_file()}
    shards = [*OUT.glob("latest/shards/*.bin"), *OUT.glob("latest/shards/*.idx")]
    return sum(files.values()) / sum(path.stat().st_size for path in shards)


def script_for(name, path, model):
    how = ["train", *["--jieba"] * (name == "zh")]
    if model:
        tokenizer = Tokenizer.load(fetched(model))
        dtype = "uint16" if tokenizer.vocab_size <= 2**16 else "int32"
        how = [fetched(model) / "tokenizer.json", tokenizer.eos_id, dtype]

    def script(encoder):
        shutil.rmtree(THEIRS, ignore_errors=True)
        return process(python_of("current"), HERE / "glue.py", path, THEIRS, encoder, *how)

    return script


def contenders(name, size, suffix, model):
    """The encoders that come near the best on a small text."""
    script = script_for(name, documents(name, size, suffix), model)
    seconds = {encoder: script(encoder).seconds for encoder in ENCODERS}
    return [encoder for encoder in ENCODERS if seconds[encoder] < 1.4 * min(seconds.values())]


def against_the_script(options):
    print_row(
        *("Text", "Tokenizer", "tokmill", "Fastest script", "Ratio", "Target", "Peak MB"),
        *("Disk / shards", "Seconds by part"),
        header=True,
    )
    for name, size, suffix, model, target in JOBS:
        if not re.search(options.only, f"script {name} {size} {suffix} {model or 'train'}"):
            continue
        path = documents(name, size, suffix)
        script = script_for(name, path, model)
        encoders, ours, theirs = contenders(name, min(size, 100), suffix, model), [], []
        for _ in range(options.repeats):
            ours.append(run_flow(path, *MEGATRON, *given(model)))
            theirs += [(script(encoder), encoder) for encoder in encoders]
            encoders = [min(theirs)[1]]
        (mine, stages), (other, encoder) = min(ours, key=itemgetter(0)), min(theirs)
        if model and digest(OUT.glob("latest/shards/*.bin")) != digest(THEIRS.glob("*.bin")):
            raise AssertionError(f"{name}, {model}: the ids differ from the script's")
        ratio = other.seconds / mine.seconds
        print_row(
            f"{name}, {size} MB" + ", Parquet" * (suffix == "parquet"),
            model or "trained",
            f"{mine.seconds:.1f} s",
            f"{encoder} {other.seconds:.1f} s",
            f"**{ratio:.2f}x**",
            f"{target}x{', missed' * (ratio < target)}" if target else "",
            f"{mine.megabytes:.0f} / {other.megabytes:.0f}",
            f"{disk_use():.2f}",
            parts_of(stages),
        )
    shutil.rmtree(THEIRS, ignore_errors=True)


def layouts(options):
    names = ["parquet", "megatron", "datatrove", "nanogpt", "megatron --shard-size 100000000"]
    names += ["megatron --shuffle", "parquet --shuffle"]
    run = documents("en", 964), *given("gpt2"), "--valid-fraction", 0.01, "--shard-format"
    rounds = [[run_flow(*run, *n.split())[0] for n in names] for _ in range(options.repeats)]
    best = dict(zip(names, map(min, zip(*rounds, strict=True)), strict=True))
    print_row("Shards", "Seconds", "Added", "Peak MB", header=True)
    for name, measure in best.items():
        plain = best[name.split()[0] if " " in name else "parquet"]
        added = f"{measure.seconds / plain.seconds - 1:.0%}"
        print_row(f"`{name}`", f"{measure.seconds:.1f}", added, f"{measure.megabytes:.0f}")


def growing(options):
    print_row("2 GB", "First run", "Adding 1%", "Share", "Seconds by part", header=True)
    for name, model in ("en", "gpt2"), ("en", None), ("zh", None):
        run = *gigabytes(name, 2), *MEGATRON, *given(model), "--keep-model"
        first, _ = run_flow(*run)
        news = (documents(name, 20, seed=seed) for seed in range(options.repeats))
        later, stages = min(run_flow(*run, new, "--allow-shrinking", fresh=False) for new in news)
        times = f"{first.seconds:.1f} s", f"{later.seconds:.1f} s"
        share = f"{later.seconds / first.seconds:.0%}"
        print_row(f"{name}, {model or 'trained'}", *times, share, parts_of(stages))


def ten_gigabytes(options):
    print_row("en", "1 GB", "10 GB", "Peak MB", header=True)
    for model in "gpt2", None:
        sizes = {
            count: run_flow(*gigabytes("en", count), *MEGATRON, *given(model)) for count in (1, 10)
        }
        rates = [f"{1000 * count / found[0].seconds:.0f} MB/s" for count, found in sizes.items()]
        peaks = "; ".join(f"{measure.megabytes:.0f}" for measure, _ in sizes.values())
        print_row(model or "trained", *rates, peaks)


def run(options):
    with server_up():
        for flags in [], given("gpt2"), given("qwen3"), given("deepseek-v3"):
            run_flow(documents("zh", 1), *flags, "--shuffle")  # Compiles.
        against_the_script(options)
        for table in layouts, growing, ten_gigabytes:
            if re.search(options.only, table.__name__):
                print()
                table(options)
