"""What must hold of any extended or shrunk model, judged by the tokenizers library."""

import json

import tokenizers

from tests.format_helpers import ids_of, library, library_ids

CHINESE = ["山高水长，水落石出。", "山高路远，水到渠成。", "高山流水，山高水长。"] * 4
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "你好 there"}]


def assert_same_in_the_library(ours, folder, texts):
    ours.save(folder)
    assert library_ids(library(folder / "tokenizer.json"), texts) == ids_of(ours, texts)


def unreached(folder):
    """Tokens that the library's model does not give for their own text. Named ones are apart."""
    path = folder / "tokenizer.json"
    named = {token["content"] for token in json.loads(path.read_bytes())["added_tokens"]}
    peer = tokenizers.Tokenizer.from_file(str(path))
    tokens = [t for t in peer.get_vocab() if t not in named and not t.startswith(("<0x", "##"))]
    tokenize = peer.model.tokenize
    return {t for t in tokens if [found.value for found in tokenize(t)] != [t]}


def total(tokenizer, texts):
    return len(tokenizer.encode_texts(texts).ids)
