"""What people run today: rjieba on every core, gigabpe, then tokenizers to a flat file of ids.

Usage: glue.py TEXT OUT [--jieba]
"""

import sys
from itertools import islice
from multiprocessing import Pool
from pathlib import Path


def blocks(text):
    with text.open(encoding="utf-8", newline="\n") as file:
        while lines := [line[:-1] for line in islice(file, 20_000)]:
            yield lines


def spaced(lines):
    import rjieba

    return "".join(" ".join(rjieba.cut(line)) + "\n" for line in lines)


def write_words(text, file):
    with Pool() as pool:
        file.writelines(pool.imap(spaced, blocks(text)))


def main(text, out, segmenting):
    import gigabpe
    import numpy as np
    from tokenizers import Tokenizer

    out.mkdir(parents=True, exist_ok=True)
    words, model = out / "words.txt" if segmenting else text, str(out / "tokenizer.json")
    if segmenting:
        with words.open("w", encoding="utf-8") as file:
            write_words(text, file)
    options = {"pretokenizer": "bytelevel", "special_tokens": ["<|endoftext|>"]}
    gigabpe.train_tokenizer([str(words)], 32_000, model, **options)
    tokenizer = Tokenizer.from_file(model).compile()
    with (out / "ids.bin").open("wb") as file:
        for lines in blocks(text):
            rows = tokenizer.encode_batch([line + "<|endoftext|>" for line in lines])
            np.array([i for row in rows for i in row.ids], np.uint16).tofile(file)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), "--jieba" in sys.argv)
