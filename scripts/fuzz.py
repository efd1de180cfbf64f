"""Damage the files that tokmill reads, open and use them, and fail on all but a TokmillError.

    python scripts/fuzz.py --seconds 120

Kernels are compiled with bounds checks, which takes a minute or two before the clock starts.
A case depends on its number alone: `--first N --cases 1` repeats one.
"""

import argparse
import faulthandler
import json
import os
import random
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from itertools import count, islice
from pathlib import Path

import pyarrow as pa

from tokenizer_core.formats.shards.binary import shard_stem, write_catalogue
from tokenizer_core.formats.shards.layout import ShardSize, Stamp, ids_table
from tokenizer_core.formats.shards.packing import write_piece

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # numba reads this when it is imported.

import numpy as np

from tokenizer_core import Segmenter, Tokenizer, TokmillError, open_shards
from tokenizer_core.formats import MAIN_FILES
from tokenizer_core.formats.library import LibraryTokenizer

HANG_SECONDS = 120
TEXTS = [
    "The thing isn't the other thing: 12345 <|endoftext|> [CLS] <0x41> ##ing ▁ Café\r\n",
    "纽约是美国最大的城市，我们在纽约学习云计算。𠮷👩‍👧\0",
    " " * 40 + "a" * 700,
    "",
]
MODELS = [
    {"added_tokens": ["纽约"]},
    {"segmenter": "jieba", "main_dict": "main.txt", "user_dict": "user.txt"},
    {"segmenter": "raw"},
    {"alphabet": "chars", "segmenter": "whitespace", "word_end": "</w>"},
    {"algorithm": "unigram", "segmenter": "raw"},
    {"algorithm": "wordpiece", "lowercase": True},
    {"algorithm": "word", "segmenter": "punctuation", "subsample": 0.01},
]
DICTIONARIES = {
    "main.txt": "纽约 50 ns\n美国 90\n城市 30 n\n学习 8 v\nAT&T 3\n",
    "user.txt": "云计算 5 n\n最大的\n美国 0\nC++ nz\n",
}
ODD_VALUES = [
    *[None, True, False, 0, 1, -1, 255, 2**24, 2**31, 2**64, 10**400, 0.5, -1e308, float("nan")],
    *[
        "",
        " ",
        "a",
        "##",
        "▁",
        "\0",
        "\ud800",
        "纽约",
        "<0x41>",
        "a" * 2000,
        [],
        {},
        [[]],
        [0, 0, 0],
    ],
    *["bpe", "unigram", "wordpiece", "word", "char", "raw", "bert", "pattern", "gpt2", "lower"],
]
ODD_BYTES = [b"\0", b"\xff" * 8, b"\xef\xbb\xbf", b"\xff\xfe", b"\n", b"\r", b" ", b"-", b"9" * 30]


def damage_bytes(data, draw):
    at, size = draw.randrange(len(data) + 1), draw.choice([1, 1, 4, 8, 100])
    new = draw.choice([draw.randbytes(size), data[at : at + size] * 2, b"", *ODD_BYTES])
    rest = draw.choice([data[at + len(new) :]] * 4 + [data[at + size :], data[at:], b""])
    return data[:at] + new + rest


def damage_value(value, draw):
    """The JSON value with one place changed. Most changes keep its type, to get past a schema."""
    if isinstance(value, list | dict) and value and draw.random() < 0.93:
        keys = list(value) if isinstance(value, dict) else range(len(value))
        key, chance = draw.choice(keys), draw.random()
        if chance < 0.05:
            del value[key]
        elif chance < 0.1:
            value[key] = value[draw.choice(keys)]
        elif chance < 0.15 and isinstance(value, dict):
            value[str(damage_value(key, draw))] = value.pop(key)
        else:
            value[key] = damage_value(value[key], draw)
        return value
    if (value is None or type(value) is int) and draw.random() < 0.5:
        return draw.randrange(300)
    if isinstance(value, list) and draw.random() < 0.5:
        return [*value, draw.randrange(300)]
    alike = [odd for odd in ODD_VALUES if type(odd) is type(value)]
    return json.loads(json.dumps(draw.choice(draw.choice([alike, alike, ODD_VALUES]))))


def damage(path, draw):
    data = path.read_bytes()
    if path.suffix == ".json" and draw.random() < 0.9:
        value = json.loads(data)
        for _ in range(draw.choice([1, 1, 2, 3])):
            value = damage_value(value, draw)
        path.write_text(json.dumps(value))
    else:
        path.write_bytes(damage_bytes(data, draw))


def use_dictionaries(folder, draw):
    name = draw.choice(["jieba", "mixed", "words"])
    segmenter = Segmenter(name, folder / "user.txt", main_dict=folder / "main.txt")
    assert segmenter.cut_batch(TEXTS).to_list() == list(map(segmenter.cut, TEXTS))


def use_model(folder, draw):
    tokenizer = Tokenizer.load(folder)
    ids = tokenizer.encode_batch(TEXTS)
    assert ids.to_list() == list(map(tokenizer.encode, TEXTS))
    assert all(0 <= i < tokenizer.vocab_size for row in ids for i in row)
    assert tokenizer.decode_batch(ids).to_list() == list(map(tokenizer.decode, ids.to_list()))
    tokenizer.tokenize(TEXTS[0], allow_special=True)
    tokenizer.save(folder / "again")
    assert Tokenizer.load(folder / "again").encode_batch(TEXTS).equals(ids)
    if isinstance(tokenizer, Tokenizer):
        if (file := folder / MAIN_FILES["hf"]).exists():  # Our kernels must not approximate it.
            library = LibraryTokenizer(json.loads(file.read_bytes()), str(file), "it is the judge")
            assert library.encode_batch(TEXTS).to_list() == ids.to_list()
        last_uses = [  # One of them, since each may be refused.
            lambda: tokenizer.export(draw.choice(list(MAIN_FILES)), folder / "exported"),
            lambda: tokenizer.encode(TEXTS[1], enable_sampling=True, seed=1),
            lambda: tokenizer.encode_with_offsets(TEXTS[0] + TEXTS[1]),
            lambda: tokenizer.nbest(TEXTS[0], 3),
            lambda: tokenizer.encode_texts(TEXTS, seeds=np.arange(len(TEXTS), dtype=np.uint64)),
            lambda: Tokenizer.train(TEXTS * 2, extend=tokenizer, add_tokens=5),
        ]
        draw.choice(last_uses)()


def use_shards(folder, draw):
    shards = open_shards(folder)
    for sequence in shards, shards.windows(7), shards.valid:
        for index in (
            {0, -1, *(draw.randrange(len(sequence)) for _ in range(9))} if sequence else ()
        ):
            assert all(0 <= i < shards.vocab_size for i in sequence[index])


def make_originals(root):
    """Sound folders, each with the function that uses one."""
    dictionaries = root / "dictionaries"
    dictionaries.mkdir()
    for name, text in DICTIONARIES.items():
        (dictionaries / name).write_text(text, encoding="utf-8")
    yield dictionaries, use_dictionaries

    for number, chosen in enumerate(MODELS):
        paths = {key: dictionaries / name for key, name in chosen.items() if key.endswith("_dict")}
        tokenizer = Tokenizer.train(TEXTS * 2, **chosen | paths)
        ours, theirs = root / f"model-{number}", root / f"hf-{number}"
        tokenizer.save(theirs)
        ours.mkdir()
        (theirs / "tokmill.json").rename(ours / "tokmill.json")
        yield from ((folder, use_model) for folder in (ours, theirs) if any(folder.iterdir()))

    texts, stamp = TEXTS * 5, Stamp(model_hash="hash", vocab_size=tokenizer.vocab_size)
    names = ["a.txt"] * len(texts)
    places = pa.table({"dataset": names, "source": names, "row": np.arange(len(texts)) + 1})
    table = ids_table(places, *tokenizer.encode_texts(texts), stamp.vocab_size)
    for kind in "parquet", "megatron", "nanogpt", "datatrove":
        (root / kind / "valid").mkdir(parents=True)
        for split in "train", "valid":
            piece = write_piece(root / kind / shard_stem(kind, split, 0), [table], kind, stamp)
        if kind != "parquet":
            sizes = [ShardSize(documents=piece.documents, ids=piece.ids)]
            write_catalogue(root / kind, kind, stamp, sizes, sizes)
        yield root / kind, use_shards


def run_case(number, originals, folder):
    draw = random.Random(number)
    original, use = draw.choice(originals)
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(original, folder)
    damage(draw.choice(sorted(path for path in folder.rglob("*") if path.is_file())), draw)
    try:
        use(folder, draw)
    except TokmillError:
        return "refused"
    except Exception:
        print(f"\nCase {number}, from {original.name}:\n{traceback.format_exc(-3)}", flush=True)
        return "failed"
    return "used"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--first", type=int, default=0, help="the first case's number")
    parser.add_argument("--cases", type=int, help="stop after this many")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    faulthandler.enable()

    root, outcomes = Path(tempfile.mkdtemp(prefix="tokmill-fuzz-")), Counter()
    print(f"After a crash or a failure, the last case's files are in {root / 'case'}", flush=True)
    originals = list(make_originals(root))
    for original, use in originals:  # Sound files must pass, or a refusal would prove nothing.
        if use is use_model:
            Tokenizer.load(original).encode_batch(TEXTS)
        else:
            use(original, random.Random(0))
    deadline = time.monotonic() + options.seconds
    for number in islice(count(options.first), options.cases):
        if time.monotonic() > deadline:
            break
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        outcomes[run_case(number, originals, root / "case")] += 1
    print(dict(outcomes))
    if outcomes["failed"]:
        sys.exit(1)
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
