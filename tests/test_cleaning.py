"""Dropped words and document counts, in every call, against plain Python."""

import json
import pickle
import string
import unicodedata
import warnings
from collections import Counter
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.conftest import ROOT
from tokenizer_core.counting.count_tables import read_counts
from tokmill import Segmenter, Tokenizer, TokmillError, TokmillNotice, Vocab, count_words, id_corpus
from tokmill.cli.commands import invoke

WORDS = st.sampled_from(
    ["a", "The", "the", "的", "我们", "，", "...", "～", "$", "a.", "5%", "😀", "𠮷", "——", "é" * 9]
)
TEXTS = st.lists(st.lists(WORDS, max_size=7).map(" ".join), max_size=6)
CLEANING = st.fixed_dictionaries(
    {
        "stop_words": st.lists(WORDS, max_size=3),
        "drop_punctuation": st.booleans(),
        "min_length": st.integers(1, 3),
        "lowercase": st.booleans(),
    }
)


def is_punctuation(char):
    narrow = unicodedata.normalize("NFKC", char)
    return unicodedata.category(char).startswith("P") or narrow in [*string.punctuation]


def plain_words(text, stop_words, drop_punctuation, min_length, lowercase):
    spelt = str.lower if lowercase else str
    return [
        word
        for word in spelt(text).split()
        if word not in map(spelt, stop_words)
        and len(word) >= min_length
        and not (drop_punctuation and all(map(is_punctuation, word)))
    ]


def plain_table(lists):
    counts = Counter(word for words in lists for word in words).most_common()
    return [(word, count, sum(word in words for words in lists)) for word, count in counts]


@settings(max_examples=50)
@given(TEXTS, TEXTS, CLEANING)
def test_every_call_drops_the_same_words(texts, unseen, cleaning):
    texts = [*texts, "fox"]
    expected, options = [plain_words(t, **cleaning) for t in texts], {"segmenter": "whitespace"}
    options |= cleaning
    assert count_words(texts, with_documents=True, **options).rows() == plain_table(expected)
    segmenter = pickle.loads(pickle.dumps(Segmenter("whitespace", **cleaning)))
    assert segmenter.cut_batch(texts).to_list() == list(map(segmenter.cut, texts)) == expected
    corpus, vocab = id_corpus(texts, **options), Vocab(expected)
    assert corpus.vocab.to_tokens(corpus.to_lists()) == expected
    model = Tokenizer.train(texts, algorithm="word", **options)
    assert model.model.tokens == corpus.vocab.idx_to_token == vocab.idx_to_token
    ids = vocab[[plain_words(text, **cleaning) for text in unseen]]
    assert model.encode_batch(unseen).to_list() == list(map(model.encode, unseen)) == ids


def test_documents_are_counted_across_batches_and_threads():
    lines = (ROOT / "data" / "en.txt").read_text("utf-8").splitlines()
    copies = 5_000_000 // len("".join(lines))
    once = plain_table([line.split() for line in lines])
    expected = [(word, count * copies, documents * copies) for word, count, documents in once]
    for workers in 1, 3:
        table = count_words(lines * copies, "whitespace", with_documents=True, workers=workers)
        assert table.rows() == expected
    assert count_words([], with_documents=True).columns == ["word", "count", "documents"]
    assert dict(count_words(["a a b"], "whitespace").rows()) == {"a": 2, "b": 1}


def test_a_count_table_keeps_the_documents_that_it_knows(tmp_path):
    rows = {"word": ["The", "fox", "the", ","], "count": [4, 3, 2, 1], "documents": [3, 2, 1, 1]}
    for frame in pl.DataFrame(rows), pd.DataFrame(rows), pl.LazyFrame(rows):
        table = count_words(frame, with_documents=True, lowercase=True, drop_punctuation=True)
        assert table.rows() == [("the", 6, None), ("fox", 3, 2)]
    assert count_words(pl.DataFrame(rows)).columns == ["word", "count"]
    assert count_words({"a": 2}, with_documents=True).rows() == [("a", 2, None)]
    others = pl.DataFrame({"word": ["a"], "count": [2], "documents": ["x.txt"]})
    assert count_words(others, with_documents=True).rows() == [("a", 2, None)]
    (first_version,) = (ROOT / "tests/stored/1/out/runs").glob("*/frequencies.parquet")
    assert read_counts(first_version).equals(pl.read_parquet(first_version))


def test_a_reserved_token_is_never_dropped():
    options = {"segmenter": "whitespace", "min_length": 6, "drop_punctuation": True}
    options |= {"reserved_tokens": ["<>"], "stop_words": ["<unk>"]}
    text = "<> <unk> a longest ,"
    assert id_corpus([text], **options).to_lists() == [[1, 0, 2]]
    assert Tokenizer.train([text], algorithm="word", **options).encode(text) == [1, 0, 2]


def test_a_model_stores_its_filters_and_keeps_them_when_extended(tmp_path):
    options = {"algorithm": "word", "segmenter": "whitespace"}
    for more, version in ({"stop_words": ["x"]}, 1), ({"min_length": 2}, 2):
        Tokenizer.train(["red fox"], **options, **more).save(tmp_path)
        assert not (tmp_path / "tokenizer.json").exists()  # It could not delete words.
        assert json.loads((tmp_path / "tokmill.json").read_bytes())["format_version"] == version
    base = Tokenizer.train(["red fox"], **options, drop_punctuation=True, min_length=2)
    grown = Tokenizer.train(
        ["!! !! a a hen"], extend=pickle.loads(pickle.dumps(base)), add_tokens=1
    )
    assert grown.tokenize("?? b hen owl red") == ["hen", "<unk>", "red"]
    assert Tokenizer.train(["hen"], extend=base, add_tokens=1, min_length=2).model.min_length == 2
    with pytest.raises(TokmillError, match="--min-length does not go with --extend"):
        Tokenizer.train(["hen"], extend=base, add_tokens=1, min_length=3)


def test_a_character_model_can_keep_spaces(tmp_path):
    texts = ["the time, machine", " a\t山  b\n"]
    corpus = id_corpus(texts, keep_spaces=True)
    assert corpus.to_lists() == Vocab(list(map(list, texts)))[list(map(list, texts))]
    assert count_words(texts, keep_spaces=True).rows() == corpus.vocab.token_freqs
    Tokenizer.train(texts, algorithm="char", keep_spaces=True).save(tmp_path)
    tok, peer = (
        Tokenizer.load(tmp_path),
        tokenizers.Tokenizer.from_file(f"{tmp_path}/tokenizer.json"),
    )
    for text, ids in zip(texts, corpus.to_lists(), strict=True):
        assert tok.encode(text) == peer.encode(text).ids == ids
        assert tok.decode(ids) == peer.decode(ids) == text
    plain = id_corpus(texts[:1], keep_spaces=True, drop_punctuation=True)
    assert "".join(plain.vocab.to_tokens(plain.to_flat())) == "the time machine"


def test_invisible_characters_go_with_the_punctuation():
    text = "a \u200b \ufeff. \u200e\xad b\u200b 👩\u200d💻"
    assert Segmenter("whitespace", drop_punctuation=True).cut(text) == ["a", *text.split()[-2:]]
    assert Segmenter(drop_punctuation=True).cut("纽约\u200b生活\ufeff") == ["纽约", "生活"]


def test_spaces_go_with_the_punctuation_where_a_segmenter_keeps_them():
    assert count_words(["a , b"], "pattern", drop_punctuation=True).rows() == [("a", 1), (" b", 1)]
    assert count_words(["a b cd"], "pattern", min_length=2).rows() == [(" cd", 1)]
    assert count_words(["the fox, the hen"], stop_words=["the"])["word"].to_list() == [
        *("fox", ",", "hen")
    ]


@pytest.mark.parametrize("hold", [list, set, iter, pd.Series, pl.Series, dict.fromkeys])
def test_words_may_be_listed_in_place_of_a_file(hold):
    def words(**options):
        corpus = id_corpus(["我们的书在纽约"], **options)
        return corpus.vocab.to_tokens(corpus.to_flat())

    assert words(stop_words=hold(["的\r\n", "在", ""])) == ["我们", "书", "纽约"]
    assert words(user_dict=hold(["我们的"])) == ["我们的", "书", "在", "纽约"]


def test_a_list_may_still_name_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "stop.txt", "stops":
        Path(name).write_text("a\n")
    for named in "stops", ["stops"], [Path("stops"), "."], ["stop.txt", "."]:
        assert "a" not in count_words(["a b"], stop_words=named)["word"]
    for named in "的", ["missing.txt"], [Path("missing")]:
        with pytest.raises(TokmillError, match=r"no such file.* a list of the words"):
            count_words(["a b"], stop_words=named)


def test_a_model_stores_listed_words_and_takes_the_names_of_vocab():
    options = {"user_dict": ["我们的"], "stop_words": ["书"], "reserved_tokens": ["<pad>"]}
    tok = Tokenizer.train(["我们的书"], algorithm="word", **options)
    assert (tok.model.tokens, tok.encode("书我们的")) == (["<unk>", "<pad>", "我们的"], [2])
    lines, options = ["b a a c"], {"reserved_tokens": ["<pad>", "<eos>"], "max_size": 5}
    corpus, vocab = id_corpus(lines, **options), Vocab(lines[0].split(), **options)
    assert ([*corpus.vocab], corpus.to_lists()) == ([*vocab], [vocab[lines[0].split()]])
    assert id_corpus(lines, eos_token="<eos>", **options).to_lists() == [[4, 3, 3, 0, 2]]


def notices_of(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments, **options)
    return [str(one.message) for one in caught if one.category is TokmillNotice]


@pytest.mark.parametrize("call", [count_words, id_corpus])
def test_a_stop_word_that_can_never_match_is_named(call):
    stop_words = ["of course", "of the", "of", "the", "的"]
    (notice,) = notices_of(call, ["a"], stop_words=stop_words)
    assert "inside 1 stop word," in notice and "'of course'." in notice
    assert notices_of(call, ["a"], stop_words=stop_words, user_dict=["of course"]) == []
    (notice,) = notices_of(call, ["a"], stop_words=["the", "的"], segmenter="pattern")
    assert "after a space" in notice and "'the'." in notice


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (Tokenizer.train, {"drop_punctuation": True}, "--drop-punctuation does not go"),
        (Tokenizer.train, {"stop_words": ["a"]}, "--stop-words does not go"),
        (id_corpus, {"algorithm": "word", "keep_spaces": True}, "it is for char"),
        (id_corpus, {"algorithm": "char", "min_length": 2}, "it is for word"),
        (id_corpus, {"segmenter": "whitespace", "user_dict": ["a"]}, "takes no dictionary"),
        (id_corpus, {"reserved_tokens": ["<a>"], "special_tokens": ["<b>"]}, "one of the two"),
        (id_corpus, {"stop_words": ["a"], "word_list_encoding": "gbk"}, "would do nothing"),
        (id_corpus, {"stop_words": ["a", None]}, "None is among the words"),
        (id_corpus, {"user_dict": [""]}, "1 to 1000 characters"),
        (count_words, {"segmenter": "char", "min_length": 2}, "every word"),
        (count_words, {"segmenter": "words", "keep_spaces": True}, "for the char segmenter"),
        (count_words, {"min_length": 0}, "--min-length 0"),
    ],
)
def test_what_cannot_act_is_refused(call, options, message):
    with pytest.raises(TokmillError, match=message):
        call(["a b"], **options)


def test_count_words_reads_a_file_by_lines_as_a_word_model_does(tmp_path):
    (tmp_path / "a.md").write_text("# a\n\na a\n")
    for segmenter in "whitespace", Segmenter("whitespace"):
        assert count_words(tmp_path, segmenter, with_documents=True).row(0) == ("a", 3, 2)
    whole = count_words(tmp_path, "whitespace", with_documents=True, document="file")
    assert whole.row(0) == ("a", 3, 1)


def test_every_way_to_cut_is_cleaned():
    text, cleaning = "我们在中国科学院，a ok", {"stop_words": ["我们", "科学"], "min_length": 2}
    plain, clean = Segmenter("jieba"), Segmenter("jieba", **cleaning)

    def stays(word):
        return len(word) > 1 and word not in cleaning["stop_words"]

    assert clean.cut(text * 500) == [*filter(stays, plain.cut(text * 500))]  # No short text.
    assert clean.cut_with_offsets(text) == [w for w in plain.cut_with_offsets(text) if stays(w[0])]
    found = [*filter(stays, plain.cut_for_search(text))]
    assert clean.cut_for_search_batch(["在", text, ""]).to_list() == [[], found, []]
    assert clean.distinct_words([text]) == {"中国科学院", "ok"}
    assert Segmenter("char", keep_spaces=True).cut("a  山") == ["a", " ", " ", "山"]


def test_a_segmenter_brings_its_words_and_filters_to_the_other_calls():
    texts, segmenter = ["我们的书，在纽约"], Segmenter(stop_words=["在"], drop_punctuation=True)
    segmenter.add_word("我们的")
    words = ["我们的", "书", "纽约"]
    assert segmenter.cut(texts[0]) == count_words(texts, segmenter)["word"].to_list() == words
    assert count_words({"在": 2, "书": 1}, segmenter).rows() == [("书", 1)]
    assert [*id_corpus(texts, segmenter=segmenter).vocab][1:] == words
    tok = Tokenizer.train(texts, algorithm="word", segmenter=segmenter)
    assert tok.tokenize("在我们的书！") == words[:2]
    assert len(id_corpus(["a b"], segmenter=Segmenter("char", keep_spaces=True)).to_flat()) == 3
    with pytest.raises(TokmillError, match="min_length would do nothing here"):
        id_corpus(texts, segmenter=segmenter, min_length=2)
    with pytest.raises(TokmillError, match="for a new word or char model"):
        Tokenizer.train(texts, segmenter=segmenter)


def test_the_filter_takes_the_same_flags(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("我们在纽约，don't go。\n，\n", "utf-8")
    Path("stop").write_bytes("\ufeffdon't\r\nof course\r\n".encode())
    flags = ["--stop-words", "stop", "--drop-punctuation", "--min-length", "2"]
    assert invoke(["segment", "a.txt", *flags]) == 0
    out, err = capfd.readouterr()
    assert out == "我们 纽约 go\n\n" and "can never match: 'of course'" in err
    assert invoke(["segment", "a.txt", "--keep-spaces", "--json"]) == 0
    assert " " in json.loads(capfd.readouterr().out.splitlines()[0])["words"]
    for refused in ["--keep-spaces"], ["--stop-words", "的"]:
        assert invoke(["segment", "a.txt", *refused]) == 1
