"""Near-duplicates as a script finds them: word 5-grams made in Python, then rensa's MinHash.

python peer_duplicates.py FILE.jsonl zh|en PROCESSES
"""

import json
import sys
from itertools import islice
from multiprocessing import Pool

import rjieba
from rensa import RMinHash

BANDS, ROWS = 14, 8  # As datatrove has.


def keys_of(lines):
    cut, keys = rjieba.cut if sys.argv[2] == "zh" else str.split, []
    for line in lines:
        words, signature = cut(json.loads(line)["text"]), RMinHash(BANDS * ROWS, 0)
        grams = zip(words, words[1:], words[2:], words[3:], words[4:], strict=False)
        signature.update(list(map(" ".join, grams)) or [" ".join(words)])
        lanes = signature.digest()
        keys.append([hash((at, *lanes[at : at + ROWS])) for at in range(0, len(lanes), ROWS)])
    return keys


if __name__ == "__main__":
    seen, dropped = set(), 0
    with open(sys.argv[1], "rb") as file, Pool(int(sys.argv[3])) as pool:  # noqa: PTH123
        for batch in pool.imap(keys_of, iter(lambda: list(islice(file, 500)), [])):
            for keys in batch:
                dropped += not seen.isdisjoint(keys)
                seen.update(keys)
    print(dropped)
