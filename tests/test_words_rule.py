"""The `words` rule, and the offsets and search words of every segmenter."""

import random
import unicodedata

import jieba
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import ROOT, sample_lines
from tests.strategies import AWKWARD, any_text
from tokenizer_core import Segmenter, Tokenizer, TokmillError
from tokenizer_core.text.jieba_tables import simplified_forms

WORDS, JIEBA = Segmenter(), Segmenter("jieba")
# Each is the expected words, with | where the text has no space.
CUTS = [
    "售价|5999|元",
    "他|穿|T恤|做|B超",
    "学|C++|和|C#|，|AT&T R&D g++ C++|11 a|+|+|b",
    "阿Q|在|4S店|看|3D|版|江南style",
    "11|号|店 1号店 A股|市场",
    "涨|了|23.4%|，|跌|了|１７．５％|。",
    "他|说|：|“|好|！|”|…|…|—|—",
    'wait|.|.|.|what|?|! "|yes|,|" (|no|) well|-|known and|/|or',
    "1,000,000.50 1|,|2|,|3 $|5.99|. -5.2 1e-5 3|-|5 1/2 v1.2.3 192.168.0.1 3.5mm",
    "气温|-5|℃|，|为|-3.2%|：|-5 x|=|-1 (|-2|) 3|月|-|5|月 3%|-|5% 3万|元|-|5万|元 a|-|1",
    "共|3.5万|人|，|12亿|元 二〇二四|年 二○○一|年",
    "12:30 12:30:45|， 9：05 2024-01-15 2024/1/5 138-0000-0000 10:30am 1|：|2",
    "见|https://a.example/x?y=1&z=%20#top|。",
    "(|http://a.example/b_(c)|)|, www.a.example/b|. Example.COM:80/x end|.|Start",
    "写给|bob.x+y@mail.example.co.uk|. 12345@qq.com|， @|bob a|@|b",
    "❤️|👍🏽|👨‍👩‍👧|🇨🇳|🇫🇷|1️⃣|#️⃣|😀|😀|好|ℹ️|🏴󠁧󠁢󠁳󠁣󠁴󠁿",
    "don't O’Brien rock'n'roll dogs|' '|quoted|' he 's do n't '|s|' 1990's",
    "<unk> the|<unk>|, </s> a|<|b <|3 1|<|2|>",
    "U.S. e.g.|, U.S.A snake_case _|so|_ _|_ cafe\u0301 naïve привет|, 葛\U000e0100",
    "這個|軟體|在|臺灣|很|受歡迎|，|他|看著|裡面",
    "这|是|他|的|书",
]
PARTS = [
    *AWKWARD,
    *("www.", "://", "@", ".com", ".", "-", "'", "++", "1", "000", "e", "<", ">", "(", ")", "A"),
    *(
        "T恤",
        "阿Q",
        "江南",
        "style",
        "万",
        "二",
        "○",
        "\u200d",
        "\ufe0f",
        "🇨",
        "體",
        "：",
        "a",
        " ",
    ),
]
shapely_text = st.lists(st.sampled_from(PARTS), max_size=30).map("".join)


@pytest.mark.parametrize("cut", CUTS)
def test_what_stays_whole_and_what_stands_alone(cut):
    assert WORDS.cut(cut.replace("|", "")) == cut.replace("|", " ").split()


def test_a_special_token_s_spelling_is_one_word():
    assert WORDS.cut("end<|endoftext|>") == ["end", "<|endoftext|>"]


def test_every_mixed_word_that_jieba_keeps_is_whole():
    jieba.initialize()
    mixed = [word for word, count in jieba.dt.FREQ.items() if count and min(word) < "\x80"]
    kept = [word for word in mixed if jieba.lcut(word) == [word]]
    assert len(kept) > 60
    assert WORDS.cut_batch(kept).to_list() == [[word] for word in kept]


@given(st.lists(st.one_of(any_text, shapely_text), max_size=4))
def test_nothing_is_lost_but_whitespace(texts):
    cuts = WORDS.cut_batch(texts).to_list()
    assert cuts == list(map(WORDS.cut, texts))
    assert ["".join(cut) for cut in cuts] == ["".join(text.split()) for text in texts]
    assert all(word for cut in cuts for word in cut)


@pytest.mark.parametrize("count", [10_000, pytest.param(500_000, marks=pytest.mark.slow)])
def test_ascii_is_cut_alike_by_windows_and_by_characters(count):
    """After a space that is not ASCII, a word is read a character at a time."""
    draw = random.Random(0)
    parts = [*map(chr, range(128)), *["www", "com", "://", "a", "B", "1", "123", "s", " ", "."] * 9]
    texts = ["".join(draw.choices(parts, k=draw.choice([3, 6, 12, 90]))) for _ in range(count)]
    slowly = WORDS.cut_batch(["\u3000" + "\u3000".join(text.split()) for text in texts])
    assert WORDS.cut_batch(texts).to_list() == slowly.to_list()


def test_without_the_hmm_simplified_han_is_cut_as_jieba_cuts_it():
    lines = [line for line in sample_lines("zh", 300) if line.translate(simplified_forms()) == line]
    texts = ["".join(c for c in line if "\u4e00" <= c <= "\u9fd5") for line in lines]
    ours = Segmenter(hmm=False).cut_batch(texts).to_list()
    same = sum(cut == jieba.lcut(text, HMM=False) for cut, text in zip(ours, texts, strict=True))
    assert same > 0.98 * len(texts) > 50  # jieba lists a few words in both scripts.


def test_a_user_word_matches_in_either_script():
    assert Segmenter(user_dict=["藍莓派店"]).cut("去蓝莓派店和藍莓派店")[1::2] == [
        "蓝莓派店",
        "藍莓派店",
    ]


@pytest.mark.parametrize(
    "unit", ["a.", "ab.", "ab-", "1-", "a_", "_", "a://.", "<a", "〇", "T恤", "\u0301"]
)
def test_long_runs_of_one_shape_lose_nothing(unit):
    text = unit * 50_000
    assert "".join(WORDS.cut(text)) == text


def test_a_model_says_which_rule_it_has(tmp_path):
    old = Tokenizer.load(ROOT / "tests" / "stored" / "1" / "word" / "model")
    extended = Tokenizer.train(["23.4%"], extend=old, add_tokens=3)
    assert extended.tokenize("23.4%") == ["23", ".", "4", "%"]
    Tokenizer.train(["23.4%"], algorithm="word").save(tmp_path)
    assert Tokenizer.load(tmp_path).tokenize("23.4%") == ["23.4%"]
    assert (tmp_path / "tokmill.json").read_text().startswith('{"format_version":2')


@pytest.mark.parametrize("name", ["words", "jieba", "mixed", "whitespace", "raw"])
@given(st.lists(st.one_of(any_text, shapely_text), max_size=3))
def test_offsets_point_at_their_words(name, texts):
    segmenter = Segmenter(name)
    found = list(map(segmenter.cut_with_offsets, texts))
    batch = segmenter.cut_with_offsets_batch(texts).to_list()
    assert [[tuple(word.values()) for word in row] for row in batch] == found
    for text, words in zip(texts, found, strict=True):
        assert [word for word, *_ in words] == segmenter.cut(text)
        assert all(text[start:end] == word for word, start, end in words)
        edges = [edge for _, *both in words for edge in both]
        assert edges == sorted(edges)


NORMALISING = Segmenter(lowercase=True, normal_form="nfkc")


@given(st.lists(st.sampled_from([*"İﬁ㍿½Ａa ，山é\u0301ß…", "e\u0301"]), max_size=12).map("".join))
def test_offsets_are_in_the_text_as_given(text):
    for word, start, end in NORMALISING.cut_with_offsets(text):
        assert word in unicodedata.normalize("NFKC", text[start:end]).lower()


def test_offsets_are_as_narrow_as_normalising_allows():
    found = NORMALISING.cut_with_offsets("İx ＡＢ…ﬁn 山")
    dots = [(".", 5, 6)] * 3
    assert found == [("i̇x", 0, 2), ("ab", 3, 5), *dots, ("fin", 6, 8), ("山", 9, 10)]
    assert Segmenter("bert").cut_with_offsets("\0a\0b 山") == [("ab", 1, 4), ("山", 5, 6)]


@pytest.mark.parametrize("language", ["zh", "mixed"])
def test_offsets_and_search_words_are_jiebas(language):
    lines = sample_lines(language, 300)
    assert list(map(JIEBA.cut_with_offsets, lines)) == [list(jieba.tokenize(x)) for x in lines]
    expected = list(map(jieba.lcut_for_search, lines))
    assert JIEBA.cut_for_search_batch(pl.Series(lines)).to_list() == expected


@given(st.one_of(any_text, shapely_text))
def test_any_text_gives_jiebas_search_words(text):
    assert JIEBA.cut_for_search(text) == jieba.lcut_for_search(text)


def test_search_words_follow_the_dictionary():
    assert WORDS.cut_for_search("中國科學院 2.5%") == [
        "中國",
        "科學",
        "學院",
        "科學院",
        "中國科學院",
        "2.5%",
    ]
    with pytest.raises(TokmillError, match="has no dictionary"):
        Segmenter("char").cut_for_search("山")
    with pytest.raises(TokmillError, match="expected one str"):
        WORDS.cut_with_offsets(None)
