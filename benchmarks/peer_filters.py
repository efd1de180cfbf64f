"""The scripts that people write in place of tokmill's filters.

Usage: peer_filters.py segment FILE | encode MODEL FILE | decode MODEL FILE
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


def main(command, *paths):
    text = Path(paths[-1])
    if command == "segment":
        with Pool() as pool:
            sys.stdout.writelines(pool.imap(spaced, blocks(text)))
        return
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{paths[0]}/tokenizer.json").compile()
    for lines in blocks(text):
        if command == "encode":
            rows = (" ".join(map(str, row.ids)) for row in tokenizer.encode_batch(lines))
        else:
            rows = (tokenizer.decode(list(map(int, line.split()))) for line in lines)
        print("\n".join(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
