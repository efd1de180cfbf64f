import hashlib
import random
import sys
import unicodedata
from itertools import batched

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import normalizers

from tests.conftest import corpus_text
from tests.strategies import any_text
from tokenizer_core import Segmenter, Tokenizer
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for
from tokenizer_core.text.steps import new_to_forms, step

BERT = normalizers.BertNormalizer(handle_chinese_chars=False, lowercase=True)


def known_to_all(text):
    """Python is a peer only for the characters of Unicode 14."""
    return not new_to_forms().intersection(text)


PEERS = {
    ("nfc",): lambda text: unicodedata.normalize("NFC", text),
    ("nfkc",): lambda text: unicodedata.normalize("NFKC", text),
    ("lower",): normalizers.Lowercase().normalize_str,
    ("hf_nfc",): normalizers.NFC().normalize_str,
    ("bert_clean", "strip_accents", "lower"): BERT.normalize_str,
}


def column(steps, texts):
    splitter = splitter_for(Rules(name="raw", steps=steps))
    return splitter.normalised(Strings.from_texts(texts)).to_arrow().to_pylist()


@pytest.mark.parametrize("steps", PEERS)
@given(st.lists(any_text.filter(known_to_all), max_size=4))
def test_a_column_is_normalised_as_the_peer_does_it(steps, texts):
    assert column(steps, texts) == list(map(PEERS[steps], texts))


@pytest.mark.parametrize("steps", PEERS)
def test_every_character_between_others(steps):
    codes = [*range(0xD800), *range(0xE000, 0x20000), *range(0x2F800, 0x2FB00), sys.maxunicode]
    codes = [code for code in codes if known_to_all(chr(code))]
    texts = [
        "".join(f"e{chr(c)}\u0323" for c in codes[at : at + 99]) for at in range(0, len(codes), 99)
    ]
    assert column(steps, texts) == list(map(PEERS[steps], texts))


@pytest.mark.parametrize(("name", "field"), [("nfc", 1), ("nfkc", 3)])
def test_unicodes_own_cases(name, field):
    lines = corpus_text("reference/NormalizationTest.txt.zst").splitlines()
    rows = [line.split(";")[:4] for line in lines if line[0] not in "#@"]
    rows = [["".join(chr(int(code, 16)) for code in part.split()) for part in row] for row in rows]
    rows = [row for row in rows if all(unicodedata.category(char) != "Cn" for char in row[0])]
    rows = [row for row in rows if known_to_all(row[0])]
    assert column((name,), [row[0] for row in rows]) == [row[field] for row in rows]


def test_nothing_is_normalised_unless_asked():
    text = "好，（Ａ）①…！É"
    assert "".join(Segmenter("pattern").cut(text)) == text
    asked = Segmenter("pattern", normal_form="nfkc", strip_accents=True, lowercase=True)
    assert "".join(asked.cut(text)) == "好,(a)1...!e"


def test_a_saved_model_normalises_when_it_encodes(tmp_path):
    Tokenizer.train(["Café CAFE"], algorithm="word", lowercase=True, strip_accents=True).save(
        tmp_path
    )
    assert Tokenizer.load(tmp_path).tokenize("CAFÉ tea") == ["cafe", "<unk>"]


# What version 0.2.0 gave with the tables of Unicode 14.
DIGESTS = {
    "nfc": "7c9d4f8120a8",
    "nfkc": "956be9791a11",
    "hf_nfc": "d527270f2f7d",
    "strip_accents": "dcfeb2182eaf",
    "lower": "cde0d8f88874",
    "bert_clean": "4aea50fb0c46",
}


@pytest.mark.parametrize("name", DIGESTS)
def test_each_step_keeps_to_unicode_14(name):
    texts = map(chr, [*range(0xD800), *range(0xE000, 0x32400), *range(0xE0000, 0xE0200)])
    if name != "bert_clean":  # Its short cut is for texts that are wholly printable.
        # Alone, doubled, and between marks that it could move or be joined to.
        probes = (f" {c} {c}{c} e\u0345{c}\u0334 {c}\u0307" for c in texts)
        texts = map("".join, batched(probes, 20, strict=False))
    done = "\n".join(map(step(name), texts))
    assert hashlib.sha256(done.encode()).hexdigest()[:12] == DIGESTS[name]


@pytest.mark.parametrize("steps", PEERS)
def test_long_runs_of_marks_are_put_in_the_peers_order(steps):
    draw, marks = random.Random(0), "\u0301\u0316\u0323\u0344\u0345\u0f73\uff9e\U0001d165"
    letters = ["a", "ǖ", "か", "😀" * 40, "\u0f40", ""]
    texts = [
        "".join(
            draw.choice(letters) + "".join(draw.choices(marks, k=draw.choice([1, 33, 600])))
            for _ in range(4)
        )
        for _ in range(30)
    ]
    assert column(steps, texts) == list(map(PEERS[steps], texts))


@pytest.mark.parametrize("steps", [("nfc",), ("nfkc",), ("hf_nfc",), ("strip_accents",)])
def test_a_million_marks_do_not_take_hours(steps):
    count = 1_000_000
    expected = "á" + "\u0316" * count + "\u0301" * (count - 1)
    is_right = column(steps, ["a" + "\u0301\u0316" * count]) == [
        "a" if "strip_accents" in steps else expected
    ]
    assert is_right  # Not compared here, since pytest would try to show the difference.
