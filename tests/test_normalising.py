import sys
import unicodedata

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

BERT = normalizers.BertNormalizer(handle_chinese_chars=False, lowercase=True)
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
@given(st.lists(any_text, max_size=4))
def test_a_column_is_normalised_as_the_peer_does_it(steps, texts):
    assert column(steps, texts) == list(map(PEERS[steps], texts))


@pytest.mark.parametrize("steps", PEERS)
def test_every_character_between_others(steps):
    codes = [*range(0xD800), *range(0xE000, 0x20000), *range(0x2F800, 0x2FB00), sys.maxunicode]
    texts = [
        "".join(f"e{chr(c)}\u0323" for c in codes[at : at + 99]) for at in range(0, len(codes), 99)
    ]
    assert column(steps, texts) == list(map(PEERS[steps], texts))


@pytest.mark.parametrize(("step", "field"), [("nfc", 1), ("nfkc", 3)])
def test_unicodes_own_cases(step, field):
    lines = corpus_text("reference/NormalizationTest.txt.zst").splitlines()
    rows = [line.split(";")[:4] for line in lines if line[0] not in "#@"]
    rows = [["".join(chr(int(code, 16)) for code in part.split()) for part in row] for row in rows]
    rows = [row for row in rows if all(unicodedata.category(char) != "Cn" for char in row[0])]
    assert column((step,), [row[0] for row in rows]) == [row[field] for row in rows]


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
