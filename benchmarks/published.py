"""Documents of about 4 KB through published tokenizers, with cold caches; and loading those."""

import re
from functools import cache

from benchmarks import inputs
from benchmarks.harness import job, print_row
from benchmarks.jobs.case import DOCUMENTS
from benchmarks.steps import GIGATOKEN, Row, ours, peer, print_header, run_row
from tests.published import fetched
from tokenizer_core import Tokenizer

LINES = 25
BYTE_LEVEL = ["gpt2", "qwen3", "llama3.1", "deepseek-v3", "gpt-4o"]
MODELS = [*BYTE_LEVEL, "gemma3", "llama2", "t5", "xlm-r"]
FROM_LISTS = [peer(f"{name}_encode") for name in ("tokenizers", "gigatoken", "snaptokens")]
LOADERS = [peer("tokenizers_load"), peer("tokenizers_load", "old")]


def documents(source):
    def write(path):
        lines = [line.replace("\0", "") for line in inputs.lines_of(source)]
        texts = ("\n".join(lines[at : at + LINES]) + "\0" for at in range(0, len(lines), LINES))
        path.write_bytes("".join(texts).encode())

    return inputs.made(source.stem + DOCUMENTS, write)


@cache
def agrees(name, model):
    """Whether the peer loads this model, and gives about as many ids as we do."""
    sample = documents(inputs.text("mixed", 1))
    try:
        theirs = job("current", name, sample, fetched(model)).produced
    except RuntimeError:
        return False
    return abs(theirs / job(None, "encode", sample, fetched(model)).produced - 1) < 0.01


def encoding_rows(model, name):
    target = 3 if name == "zh" and model in BYTE_LEVEL else 2
    yield Row(f"encode {model}", name, target, ours("encode"), FROM_LISTS + GIGATOKEN)
    yield Row(f"from a list, {model}", name, None, ours("encode", column=False), FROM_LISTS)


def stored(model):
    return inputs.made(f"models/{model}-stored", Tokenizer.load(fetched(model)).save)


def run(options):
    print_header(options)
    for model in MODELS:
        for name in ["own"] if options.text else ["en", "zh"]:
            for row in encoding_rows(model, name):
                if not re.search(options.only, f"{row.name} {name}"):
                    continue
                text = documents(inputs.text(options.text or name, options.megabytes))
                able = [e for e in row.peers if options.alone or agrees(e.job, model)]
                if able:
                    run_row(row._replace(peers=able), text, fetched(model), options)
                else:
                    print_row(row.name, text.stem, "no peer gives its ids")
    for model in MODELS:
        for name, folder in ("load", fetched), ("load tokmill.json of", stored):
            row = Row(f"{name} {model}", "", 1 if model == "qwen3" else None, ours("load"), LOADERS)
            if re.search(options.only, row.name):
                run_row(row._replace(unit="s"), inputs.text("en", 1), folder(model), options)
