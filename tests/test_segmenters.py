import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import jieba
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Regex, normalizers, pre_tokenizers

from tests.conftest import sample_lines
from tests.strategies import any_text, awkward_text
from tokenizer_core import Segmenter, TokmillError
from tokenizer_core.text.dialects import CUT_FIRST, DIGITS, PATTERNS
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.segmented import Segmented

HAN = "[\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af]+"


def pieces(splitter):
    return lambda text: [piece for piece, _ in splitter.pre_tokenize_str(text)]


@cache
def by_pattern(dialect):
    steps = [
        pre_tokenizers.Digits(True) if p == DIGITS else pre_tokenizers.Split(Regex(p), "isolated")
        for p in (*CUT_FIRST.get(dialect, ()), PATTERNS[dialect])
    ]
    return pieces(pre_tokenizers.Sequence(steps))


def then_jieba(split):
    def cut(text):
        runs = (run for piece in split(text) for run in re.split(f"({HAN})", piece) if run)
        return [w for run in runs for w in (jieba.lcut(run) if re.match(HAN, run) else [run])]

    return cut


def bert(text):
    clean = normalizers.BertNormalizer(lowercase=False).normalize_str(text)
    return pieces(pre_tokenizers.BertPreTokenizer())(clean)


PEERS = {
    "jieba": jieba.lcut,
    "pattern": by_pattern("qwen2"),
    "mixed": then_jieba(by_pattern("qwen2")),
    "punctuation": pieces(pre_tokenizers.Whitespace()),
    "first words": then_jieba(pieces(pre_tokenizers.Whitespace())),
    "whitespace": str.split,
    "char": lambda text: [char for char in text if not char.isspace()],
    "raw": lambda text: re.findall("[^ ]+| [^ ]*", text),
    "bert": bert,
}
SEGMENTERS = {name: Segmenter(name) for name in PEERS if name != "first words"}
SEGMENTERS["first words"] = Segmenter.from_rules(Rules(name="words"))  # As 0.2.0's models store it.


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("language", ["zh", "en", "mixed"])
def test_real_text_is_cut_as_the_peer_cuts_it(name, language):
    lines = sample_lines(language, 3000 if name == "jieba" else 400)
    assert SEGMENTERS[name].cut_batch(lines).to_list() == list(map(PEERS[name], lines))


@pytest.mark.parametrize("name", PEERS)
@given(st.lists(any_text, max_size=5))
def test_any_text_is_cut_as_the_peer_cuts_it(name, texts):
    expected = list(map(PEERS[name], texts))
    assert list(map(SEGMENTERS[name].cut, texts)) == expected
    assert SEGMENTERS[name].cut_batch(texts).to_list() == expected
    assert SEGMENTERS[name].segment(texts).to_arrow().to_pylist() == expected


@pytest.mark.parametrize("dialect", PATTERNS)
@settings(max_examples=100)
@given(st.lists(awkward_text, max_size=4))
def test_each_dialect_follows_its_regex(dialect, texts):
    segmenter = Segmenter.from_rules(Rules(name="pattern", dialect=dialect))
    assert segmenter.cut_batch(texts).to_list() == list(map(by_pattern(dialect), texts))


@pytest.mark.parametrize("dialect", PATTERNS)
@pytest.mark.parametrize("count", [3000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_no_piece_runs_from_one_document_into_the_next(dialect, count):
    """Each text has a few kinds of character, so that long runs and rare meetings are common."""
    draw = random.Random(0)
    kinds = [
        *" \t\n\r\u3000\xa0'srelSRL./，12１山一龥龦〇々⺀ぁ゛\u3099\u3040ſÉéǅʰ\u0301\0\u200b😀𠮷"
    ]
    kinds += [" ", " ", "\n", "'", "'s", "'re", "'LL", "word", "\U00016ff0", "\U00011de0"]
    texts = []
    while len(texts) < count:
        letters = draw.sample(kinds, draw.randint(1, 9))
        texts += ["".join(draw.choices(letters, k=draw.choice([0, 1, 2, 3, 9, 70]))) for _ in "abc"]
    segmenter = Segmenter.from_rules(Rules(name="pattern", dialect=dialect))
    assert segmenter.cut_batch(texts).to_list() == list(map(by_pattern(dialect), texts))


@given(awkward_text)
def test_without_the_hmm(text):
    assert Segmenter("jieba", hmm=False).cut(text) == jieba.lcut(text, HMM=False)


@pytest.mark.parametrize("name", [*PATTERNS, "punctuation", "bert", "whitespace", "raw", "char"])
@given(st.integers(50, 64), awkward_text, st.sampled_from(["a", "山", " ", "-", "1", "，"]))
def test_nothing_changes_at_the_edge_of_a_window(name, length, text, filler):
    text = filler * (length // len(filler.encode())) + text + filler * 70 + text
    if name in PATTERNS:
        ours, peer = Segmenter.from_rules(Rules(name="pattern", dialect=name)), by_pattern(name)
    else:
        ours, peer = SEGMENTERS[name], PEERS[name]
    assert ours.cut(text) == ours.cut_batch([text])[0].to_list() == peer(text)


def test_examples():
    assert Segmenter("jieba").cut("在纽约生活") == ["在", "纽约", "生活"]
    assert Segmenter().cut("他说，在纽约生活") == ["他", "说", "，", "在", "纽约", "生活"]
    assert Segmenter("char").cut("live in New York") == list("liveinNewYork")


def test_word_lists_by_line_flat_and_distinct():
    lines, segmenter = pl.Series(["a b", "", "b c"]), Segmenter("whitespace")
    assert segmenter.cut_batch(lines).to_list() == [["a", "b"], [], ["b", "c"]]
    assert segmenter.cut_flat(lines).to_list() == ["a", "b", "b", "c"]
    assert segmenter.distinct_words(lines) == {"a", "b", "c"}
    assert segmenter.cut_batch(lines[:0]).dtype == pl.List(pl.String)


@pytest.mark.parametrize(
    "text", ["龘" * 400_000, " " * 10**6 + "x", "a" * 10**6], ids=["han", "space", "a"]
)
@pytest.mark.parametrize("name", ["jieba", "mixed", "raw"])
def test_long_runs_lose_nothing(name, text):
    assert "".join(SEGMENTERS[name].cut(text)) == text


def test_a_long_text_is_cut_like_a_short_one():
    text = "我们在纽约生活，龘龘 and 3.14% more。" * 400
    assert SEGMENTERS["jieba"].cut(text) == jieba.lcut(text)


def test_the_longest_word_is_found_anywhere_in_a_long_run_of_han():
    word, ours, peer = "纽约" * 500, Segmenter("jieba"), jieba.Tokenizer()
    ours.add_word(word, 5)
    peer.add_word(word, 5)
    text = "".join(word + "我们生活"[: n % 5] + "在" * n for n in range(1, 40))
    words = ours.cut(text)
    assert words == peer.lcut(text)
    assert word in words


def test_a_user_word_that_normalising_makes_too_long_is_refused():
    with pytest.raises(TokmillError, match="once normalised"):
        Segmenter("jieba", ["\ufdfa" * 500], normal_form="nfkc")


def test_columns_larger_than_a_batch_keep_their_order():
    lines = [f"line {n} 在纽约 {'x' * (n % 900)}" for n in range(25_000)]
    segmenter, expected = SEGMENTERS["whitespace"], [line.split() for line in lines]
    assert segmenter.cut_batch(pl.Series(lines), workers=3).to_list() == expected
    assert segmenter.segment(lines, workers=3).to_arrow().to_pylist() == expected


def test_threads_share_a_segmenter_and_it_pickles():
    segmenter, texts = (
        Segmenter("words", ["蓝莓派"]),
        [f"{n}个蓝莓派" * (n % 9) for n in range(2000)],
    )
    with ThreadPoolExecutor(4) as pool:
        cuts = list(pool.map(segmenter.cut, texts))
    assert cuts == pickle.loads(pickle.dumps(segmenter)).cut_batch(texts).to_list()


def test_a_selection_counts_its_own_words_by_first_appearance():
    stored = pa.chunked_array([SEGMENTERS["whitespace"].segment(["a b", "c b b", "a"]).to_arrow()])
    chosen = Segmented.from_arrow(stored).select(pl.Series([False, True, True]).to_numpy())
    counts, order = chosen.tally()
    assert chosen.lexicon.take(order).to_bytes() == [b"c", b"b", b"a"]
    assert counts[order].tolist() == [1, 2, 1]


def test_bad_arguments_are_named():
    with pytest.raises(TokmillError, match="'mixed', 'pattern'"):
        Segmenter("spacy")
    with pytest.raises(TokmillError, match=r"row 1 .* is null"):
        Segmenter("pattern").cut_batch(pl.Series(["a", None]))
    with pytest.raises(TokmillError, match="not one str"):
        Segmenter("pattern").cut_batch("abc")
