import pickle
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import corpus_file, corpus_text
from tokenizer_core import Tokenizer, TokmillError, Vocab, count_words, id_corpus
from tokenizer_core.counting.count_tables import read_counts

WORDS = st.sampled_from([*"abcdef", "<unk>", "<pad>", "a word of over eleven bytes", "山"])
LINES = st.lists(st.lists(WORDS, max_size=6), max_size=8)


def plain_vocab(lines, min_freq, reserved):
    counts = Counter(word for line in lines for word in line).most_common()
    return list(
        dict.fromkeys(["<unk>", *reserved, *(w for w, n in counts if n >= min_freq)])
    ), counts


@given(
    LINES,
    st.integers(0, 3),
    st.sampled_from([[], ["<pad>", "<bos>"]]),
    st.none() | st.integers(3, 6),
)
def test_vocab_matches_the_plain_recipe(lines, min_freq, reserved, cap):
    expected, counts = plain_vocab(lines, min_freq, reserved)
    expected, column = expected[:cap], pl.Series(lines, dtype=pl.List(pl.String))
    frame = pl.DataFrame(counts, {"word": pl.String, "count": pl.UInt64}, orient="row")
    for tokens in lines, [word for line in lines for word in line], column, frame:
        vocab = Vocab(tokens, min_freq, reserved, cap)
        assert (vocab.idx_to_token, vocab.token_freqs) == (expected, counts)
    ids = [[expected.index(word) if word in expected else 0 for word in line] for line in lines]
    assert vocab[lines] == vocab.lookup(column).to_list() == ids


@given(LINES.filter(any), st.integers(0, 3))
def test_counts_models_and_the_id_corpus_agree_with_vocab(lines, min_freq):
    texts = [" ".join(word.replace(" ", "_") for word in line) for line in lines]
    lines = [text.split() for text in texts]
    vocab, options = Vocab(lines, min_freq), {"segmenter": "whitespace", "min_freq": min_freq}
    assert count_words(texts, "whitespace").rows() == vocab.token_freqs
    corpus, model = id_corpus(texts, **options), Tokenizer.train(texts, algorithm="word", **options)
    assert corpus.vocab.idx_to_token == model.model.tokens == vocab.idx_to_token
    assert corpus.vocab.token_freqs == vocab.token_freqs
    assert corpus.to_lists() == model.encode_batch(texts).to_list() == vocab[lines]


def test_the_interface_of_d2l():
    vocab = Vocab([["b", "a"], ["a"]], reserved_tokens=["<pad>"])
    assert (len(vocab), vocab.unk, vocab["a"], vocab["z"], vocab[("b", "a")]) == (
        4,
        0,
        2,
        0,
        [3, 2],
    )
    assert ("a" in vocab, "z" in vocab) == (True, False)
    assert (vocab.to_tokens(2), vocab.to_tokens([[3], [0]])) == ("a", [["b"], ["<unk>"]])
    assert vocab.token_to_idx == {"<unk>": 0, "<pad>": 1, "a": 2, "b": 3}
    assert Vocab().idx_to_token == ["<unk>"]
    assert Vocab([("a", "b"), ("a", "b")]).token_freqs == [(("a", "b"), 2)]
    for bad in 4, -1:
        with pytest.raises(IndexError, match=f"id {bad} is out of range.* 0 to 3"):
            vocab.to_tokens([bad])


def test_saving_keeps_ids_and_exact_counts(tmp_path):
    frame = pl.DataFrame(
        {"word": ["rare", "ab", "<pad>", "", "NA"], "count": [1, 2**32 + 1, 7, 7, 7]}
    )
    vocab = Vocab(frame, min_freq=2, reserved_tokens=["<bos>", "<pad>"])
    vocab.lookup(pl.Series(["ab"]))
    vocab.save(tmp_path / "vocab.parquet")
    for copy in Vocab.load(tmp_path / "vocab.parquet"), pickle.loads(pickle.dumps(vocab)):
        assert copy.idx_to_token == ["<unk>", "<bos>", "<pad>", "ab", "", "NA"]
        assert copy.token_freqs == vocab.token_freqs
        assert copy.token_freqs[0] == ("ab", 2**32 + 1)


def test_the_figures_of_d2l_on_ptb():
    lines = corpus_text("reference/ptb/ptb.train.txt.zst").splitlines()
    options = {"segmenter": "whitespace", "min_freq": 10}
    corpus = id_corpus(lines, **options)
    the = corpus.vocab["the"]
    assert (len(corpus.to_flat()), len(corpus.vocab), corpus.vocab["<unk>"]) == (887_521, 6719, 0)
    assert (corpus.to_flat() == the).sum() == 50_770
    thinned = id_corpus(lines, **options, subsample=1e-4)
    assert (thinned.to_flat() == the).sum() == pytest.approx(2120, abs=150)
    assert thinned.dropped_share == pytest.approx(1 - len(thinned.to_flat()) / 887_521)
    assert thinned.ids.equals(id_corpus(lines, **options, subsample=1e-4, workers=1).ids)
    assert not thinned.ids.equals(id_corpus(lines, **options, subsample=1e-4, seed=1).ids)


def test_stop_words_are_deleted_and_rare_words_are_unknown(tmp_path):
    (tmp_path / "stop.txt").write_bytes("\ufeffThe\r\n\r\n的 \r\n".encode())
    texts, options = ["The fox 的 fox hen"], {"stop_words": tmp_path / "stop.txt", "min_freq": 2}
    corpus = id_corpus(texts, **options, lowercase=True)
    assert corpus.vocab.to_tokens(corpus.to_lists()) == [["fox", "fox", "<unk>"]]
    assert (corpus.unknown_share, corpus.dropped_share) == (1 / 3, 2 / 5)
    assert Tokenizer.train(texts, algorithm="word", **options).encode(texts[0]) == [1, 1, 0]


@pytest.mark.parametrize("name", ["baidu", "cn", "hit", "scu"])
def test_real_stop_lists_load_as_they_are(name):
    path = corpus_file(f"reference/stopwords/{name}_stopwords.txt")
    corpus = id_corpus(["但是纽约生活"], stop_words=[path])
    assert corpus.vocab.to_tokens(corpus.to_lists()) == [["纽约", "生活"]]


@pytest.mark.parametrize(
    "content",
    [
        'NA\t3\n the\t2\n"\t1\n',
        '\ufeffword\tcount\r\nNA\t1\r\n\r\n the\t2\r\n"\t1\r\nNA\t2',
        '"word"\t"count"\nNA\t3\n" the"\t2\n""""\t1\n',
        'Count;Word;Note\n"3";NA;\n2.0; the;x\n1;"""";\n',
    ],
)
def test_a_count_table_as_people_save_it(tmp_path, content):
    (tmp_path / "counts.tsv").write_bytes(content.encode())
    assert read_counts(tmp_path / "counts.tsv").rows() == [("NA", 3), (" the", 2), ('"', 1)]


def test_stray_quotes_in_a_count_table_are_text(tmp_path):
    (tmp_path / "counts.tsv").write_text('"the\t5\nend"\t3\n')
    assert read_counts(tmp_path / "counts.tsv").rows() == [('"the', 5), ('end"', 3)]


def test_a_total_is_not_taken_for_a_word(tmp_path):
    (tmp_path / "counts.tsv").write_text("a\t5\nb\t3\nTotal\t8\n")
    with pytest.raises(TokmillError, match="total of the others"):
        read_counts(tmp_path / "counts.tsv")


@pytest.mark.parametrize("line", ["b", "b\t-2", "b\t1.5", "b\t" + "9" * 30])
def test_a_bad_count_gets_its_line(tmp_path, line):
    (tmp_path / "counts.tsv").write_text(f"a\t1\n\n{line}\n")
    with pytest.raises(TokmillError, match=r"counts\.tsv:3: "):
        read_counts(tmp_path / "counts.tsv")
