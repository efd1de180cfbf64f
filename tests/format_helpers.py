"""Texts, models and peers that the tests of other tools' formats share."""

import json
import os
import subprocess
import warnings
from functools import cache

import pytest
import tokenizers
from hypothesis import strategies as st

from tests.conftest import ROOT, sample_lines, skip_out_of_reach
from tokenizer_core import Tokenizer, TokmillNotice

PARTS = [
    *["<|endoftext|>", "<unk>", "[UNK]", "[CLS]", "</s>", "<0x41>", "<0xE7>", "##", "##ing", "EOS"],
    *[" ", "  ", "\n", "\r\n", "\t", "\x1c", "\x85", "\xa0", "\u3000", "\u200b", "\ufeff", "\0"],
    *["the", "The", "ing", "I'LL", "'s", "'ſ", "12345", "aaaa", "...", "New York", "NEW york"],
    *["纽约", "的", "中国", "，", "。", "𠮷", "\uf900", "한국", "ﬁ", "Ａ", "①", "👩‍👩‍👧", "\ufffd"],
    *["é", "e\u0301", "\u0301", "İ", "ΟΔΟΣ", "ß", "Ġ", "▁", "\U0001f16c", "a" * 101],
]
AWKWARD = ["", *PARTS, *(f"{part}x {part}{part} the{part}" for part in PARTS)]
TEXTS = st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=12).map("".join)
_TRAINING = [
    "The quick brown fox isn't jumping over 12345 lazy dogs; I'll be singing in New York.",
    "纽约是美国最大的城市，中国的首都是北京。我们在北京学习中文。",
    "the thing, the other thing, and then aaaa aaaa ... EOS café ΟΔΟΣ <0x41> <unk> ##ing [CLS]",
    "  indented\tand\r\nbroken  lines\n\n▁ [UNK] </s> <|endoftext|>",
]


def corpus_sample(count, seed=0):
    return [line for name in ("zh", "en", "mixed") for line in _lines(name)[seed::2][:count]]


def _lines(name):
    return [line[:400] for line in sample_lines(name, 400)]


def train(texts=_TRAINING * 3, **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TokmillNotice)
        return Tokenizer.train(texts, **settings)


def export(tokenizer, format, path):
    """Export, and return what was said about it."""
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", TokmillNotice)
        tokenizer.export(format, path)
    return " ".join(str(notice.message) for notice in notices)


def ids_of(tokenizer, texts):
    return tokenizer.encode_batch(texts).to_list()


def library(path):
    peer = tokenizers.Tokenizer.from_file(str(path))
    peer.encode_special_tokens = True
    return peer


def library_ids(peer, texts):
    return [found.ids for found in peer.encode_batch(texts, add_special_tokens=False)]


def ask_tokenizers_1(jobs):
    """For each (path, texts), each text's [ids, decoding]."""
    if not (python := os.environ.get("TOKMILL_TOKENIZERS_1")):
        pytest.skip("set TOKMILL_TOKENIZERS_1 to a python that has tokenizers 1.x")
    asked = json.dumps([(str(path), texts) for path, texts in jobs])
    command = [python, "-I", ROOT / "tests" / "peer_ids.py"]
    return json.loads(subprocess.check_output(command, input=asked, text=True))


@cache
def hub_file(name):
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(name, "tokenizer.json")
    except OSError:
        skip_out_of_reach(f"{name} on the hub")
