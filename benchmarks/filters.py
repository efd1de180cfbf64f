"""The command line's filters, as whole processes, against scripts over the peers."""

import re
import subprocess
from functools import partial

from benchmarks import inputs
from benchmarks.commands import tokmill
from benchmarks.harness import best_of, print_row, process, python_of

TEXTS = {
    "A sentence": lambda _: inputs.made("line.txt", lambda p: p.write_bytes(SENTENCE.encode())),
    **inputs.SIZES,
}
SENTENCE = "We live in New York. 我们在纽约生活。\n"


def ids_of(text, model):
    def write(path):
        with path.open("w") as file:
            tokmill("encode", model, text, stdout=file)

    return inputs.made(f"{text.stem}-{model.name}-ids.txt", write)


def cell(command, name, text, repeats):
    model = inputs.model("bpe", inputs.text(name))
    paths = [text] if command == "segment" else [model, text]
    if command == "decode":
        paths[1] = ids_of(text, model)
    flags = ["--segmenter", "jieba"] * (command == "segment")
    script = python_of("current"), "-m", "benchmarks.peer_filters"
    mine, theirs = (
        best_of(repeats, partial(run, command, *paths, stdout=subprocess.DEVNULL)).seconds
        for run in (lambda *a, **k: tokmill(*a, *flags, **k), partial(process, *script))
    )
    return f"**{theirs / mine:.2f}x** ({mine:.2f} s)"


def run(options):
    print_row("Filter", "Text", *TEXTS, header=True)
    for command, names in ("segment", "zh"), ("encode", "zh en mixed"), ("decode", "zh en"):
        for name in names.split():
            wanted = [c for c in TEXTS if re.search(options.only, f"{command} {name} {c}")]
            if wanted:
                cells = (
                    cell(command, name, make(name), options.repeats) if c in wanted else ""
                    for c, make in TEXTS.items()
                )
                print_row(f"`{command}`", name, *cells)
