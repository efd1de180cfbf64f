"""The scripts that people write in place of tokmill's filters.

Usage: peer_filters.py segment FILE | encode MODEL FILE | decode MODEL FILE
"""

import sys
from pathlib import Path

from benchmarks.glue import blocks, write_words


def main(command, *paths):
    text = Path(paths[-1])
    if command == "segment":
        write_words(text, sys.stdout)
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
