"""Run by another interpreter: reads [[tokenizer.json, texts], ...] and prints tokenizers 1.x's ids
and decodings."""

import json
import sys

from tokenizers import Tokenizer

answers = []
for path, texts in json.load(sys.stdin):
    peer = Tokenizer.from_file(path).compile()
    found = peer.encode_batch(texts, add_special_tokens=False, encode_special_tokens=True)
    answers.append([[each.ids, peer.decode(each, skip_special_tokens=False)] for each in found])
json.dump(answers, sys.stdout)
