"""Whatever holds the texts or the ids, a call gives a plain list's result, or names the row."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers

from tests.conftest import ROOT
from tokenizer_core.evaluation.reference import Reference
from tokmill import Segmenter, Tokenizer, TokmillError, TokmillNotice, Vocab, count_words, id_corpus
from tokmill.cli.commands import invoke

pytestmark = pytest.mark.filterwarnings("ignore:The corpus is too small")
TEXTS = ["the red fox", "", "山高 a\0b", "x", "the red fox"]
GBK = "山高".encode("gbk")


@pytest.fixture(scope="module")
def ours():
    return Tokenizer.train(TEXTS, segmenter="pattern", vocab_size=270)


@pytest.fixture(scope="module", params=["kernels", "normalising", "library"])
def tok(request, ours, tmp_path_factory):
    if request.param == "normalising":
        return Tokenizer.train(TEXTS, segmenter="raw", vocab_size=280, normal_form="nfkc")
    if request.param == "kernels":
        return ours
    path = tmp_path_factory.mktemp("library") / "tokenizer.json"
    peer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "red": 1, "x": 2}, "?"))
    peer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    peer.save(str(path))
    return Tokenizer.load(path)


def unchecked(items, kind=pa.string):
    return pa.array(items, pa.binary()).view(pa.string()).cast(kind())


HOLDERS = {
    "tuple": tuple,
    "generator": lambda texts: (text for text in texts),
    "numpy U": np.array,
    "numpy S": lambda texts: np.array([text.encode() for text in texts]),
    "numpy T": lambda texts: np.array(texts, "T"),
    "numpy O": lambda texts: np.array(texts, object),
    "polars": pl.Series,
    "polars Categorical": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "polars Enum": lambda texts: pl.Series(texts, dtype=pl.Enum(sorted(set(texts)))),
    "pandas": lambda texts: pd.Series(texts, index=range(9, 9 - len(texts), -1)),
    "pandas object": lambda texts: pd.Series(texts, dtype=object),
    "pandas category": lambda texts: pd.Series(texts, dtype="category"),
    "Arrow slice": lambda texts: pa.array([None, "no", *texts, None])[2:-1],
    "Arrow views": lambda texts: pa.array(texts, pa.string_view()),
    "Arrow bytes": lambda texts: pa.array(texts, pa.binary()),
    "Arrow dictionaries": lambda texts: pa.chunked_array(
        [pa.array(texts[:2]).dictionary_encode(), pa.array(texts[2:]).dictionary_encode()]
    ),
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_any_holder_of_texts_gives_the_result_of_one_at_a_time(ours, hold):
    segmenter = Segmenter("pattern")
    assert ours.encode_batch(hold(TEXTS)).to_list() == list(map(ours.encode, TEXTS))
    assert segmenter.cut_batch(hold(TEXTS)).to_list() == list(map(segmenter.cut, TEXTS))
    drawn = {"enable_sampling": True, "alpha": 0.5, "seed": 3}
    assert ours.encode_batch(hold(TEXTS), **drawn).equals(ours.encode_batch(TEXTS, **drawn))
    assert Tokenizer.train(hold(TEXTS), segmenter="pattern", vocab_size=270).model == ours.model
    assert id_corpus(hold(TEXTS), algorithm="char").ids.list.len().to_list() == [9, 0, 5, 1, 9]


@pytest.mark.parametrize("empty", [[], iter(()), pl.Series([]), pa.array([]), pd.Series([])])
def test_no_texts_give_no_rows(ours, empty):
    assert ours.encode_batch(empty).to_list() == []


BEFORE = ["some words " * 20] * 3000  # Several batches, so that a row is not one of the first.
BAD_COLUMNS = {
    "None": (lambda: [*BEFORE, None, "a"], "null"),
    "nan": (lambda: [*BEFORE, float("nan")], "nan"),
    "list": (lambda: [*BEFORE, ["a"]], "list"),
    "Path": (lambda: [*BEFORE, Path("a")], "Path"),
    "surrogate": (lambda: iter([*BEFORE, "a\ud83d"]), r"surrogate U\+D83D at character 1"),
    "bytes": (lambda: np.array([*BEFORE, GBK], "S"), "not UTF-8"),
    "pandas": (lambda: pd.Series([*BEFORE, 5, None]), "int"),
    "polars": (lambda: pl.Series([*BEFORE, None]), "null"),
    "Categorical": (lambda: pl.Series([*BEFORE, None], dtype=pl.Categorical), "null"),
    "dictionary": (
        lambda: pa.DictionaryArray.from_arrays([0] * 3000 + [1], pa.array(["a", None])),
        "null",
    ),
    "GBK": (lambda: unchecked([*BEFORE, GBK]), "not UTF-8"),
    "GBK views": (lambda: unchecked([*BEFORE, GBK], pa.string_view), "not UTF-8"),
    "GBK dictionary": (lambda: unchecked([*BEFORE, GBK]).dictionary_encode(), "not UTF-8"),
    "half a character each": (lambda: unchecked([*BEFORE, b"\xe5", b"\xb1\xb1"]), "not UTF-8"),
}


@pytest.mark.parametrize(("make", "cause"), BAD_COLUMNS.values(), ids=BAD_COLUMNS)
def test_a_row_that_is_not_text_is_named(tok, make, cause):
    segmenter = Segmenter("whitespace")
    for call in tok.encode_batch, segmenter.cut_batch, segmenter.distinct_words:
        with pytest.raises(TokmillError, match=f"row 3000 .*{cause}"):
            call(make())


@pytest.mark.parametrize("call", [Tokenizer.train, count_words, id_corpus, Reference.from_texts])
def test_a_corpus_is_checked_too(call, tmp_path):
    pq.write_table(pa.table({"text": unchecked([b"a", GBK])}), tmp_path / "gbk.parquet")
    with pytest.raises(TokmillError, match=r"row 1 .*not UTF-8"):
        call(pq.read_table(tmp_path / "gbk.parquet")["text"])
    with pytest.raises(TokmillError, match=r"Path\('en.txt'\).*\['en.txt'\]"):
        call("en.txt")


@pytest.mark.parametrize(
    "texts", [None, 5, "a", {"a": 1}, pl.DataFrame({"a": ["b"]}), pd.DataFrame({"a": ["b"]})]
)
def test_what_is_no_column_is_refused(ours, texts):
    with pytest.raises(TokmillError, match="expected several texts"):
        ours.encode_batch(texts)


@pytest.mark.parametrize("numbers", [pa.array([1]), pl.Series([1.5])])
def test_numbers_are_not_taken_for_texts(ours, numbers):
    with pytest.raises(TokmillError, match="column of strings"):
        ours.encode_batch(numbers)


@pytest.mark.parametrize("text", [None, float("nan"), b"a", [], ["a"], "a\ud83d", "\ud83d" * 5000])
def test_one_text_that_is_not_text_is_refused(tok, text):
    calls = [tok.encode, tok.tokenize, lambda text: tok.encode(text, allow_special=True)]
    calls += [Segmenter("pattern").cut, Segmenter("pattern", lowercase=True).cut]
    calls += [tok.encode_with_offsets] if isinstance(tok, Tokenizer) else []
    for call in calls:
        with pytest.raises(TokmillError, match=r"expected one str|lone surrogate"):
            call(text)


class Tensor:
    """All that a tensor of torch has in common with an array."""

    def __init__(self, values):
        self.tolist = lambda: values


@pytest.mark.parametrize(
    "hold",
    [
        np.array,
        lambda rows: np.asfortranarray(rows, np.uint16),
        Tensor,
        lambda rows: list(map(Tensor, rows)),
        lambda rows: list(map(np.array, rows)),
        lambda rows: (tuple(row) for row in rows),
        pd.Series,
        lambda rows: pl.Series(np.array(rows)),
        lambda rows: pa.array([[None], *rows])[1:],
    ],
)
def test_any_holder_of_ids_decodes_as_its_rows_do(tok, hold):
    rows = [[1, 2], [2, 2], [2, 1]]
    assert tok.decode_batch(hold(rows)).to_list() == list(map(tok.decode, rows))


@pytest.mark.parametrize("row", [None, [None], [1.5], ["1"], 1, [2**70], [[1]]])
def test_a_row_that_is_not_ids_is_named(tok, row):
    with pytest.raises(TokmillError, match="row 1 "):
        tok.decode_batch([[1], row])


@pytest.mark.parametrize("ids", [None, [[1]], np.ones((2, 2), int), "ab", [None]])
def test_what_is_not_one_list_of_ids_is_refused(tok, ids):
    with pytest.raises(TokmillError):
        tok.decode(ids)


@pytest.mark.parametrize("hold", [iter, pd.Series, pa.array])
def test_a_vocabulary_takes_any_holder_of_words(hold):
    lines = [["b", "a"], ["a"]]
    assert list(Vocab(hold(lines))) == list(Vocab(hold(["b", "a", "a"]))) == ["<unk>", "a", "b"]
    assert Vocab(lines)[np.array(["b", "c"])] == [2, 0]


@pytest.mark.parametrize("hold", [pd.DataFrame, pa.table, pl.LazyFrame])
def test_any_frame_is_a_count_table(hold):
    table = hold({"word": ["a", "b", "a"], "count": [1, 3, 1]})
    assert count_words(table).rows() == [("b", 3), ("a", 2)]


def test_a_table_gives_a_list_for_every_record(tmp_path):
    (tmp_path / "r.csv").write_text("label,text\n1,很好\n0,\n0,太差\n", encoding="utf-8")
    corpus = id_corpus(tmp_path / "r.csv", algorithm="char")
    assert corpus.to_lists() == [[1, 2], [], [3, 4]]


def test_kept_fields_line_up_with_the_ids(tmp_path):
    rows = {"label": pl.Series([1, None, 0], dtype=pl.Int8), "text": ["好", "", "差"]}
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame(rows).reverse().write_parquet(tmp_path / "b.parquet")
    corpus = id_corpus(tmp_path, algorithm="char", keep_fields=["label"])
    assert corpus.to_lists() == [[1], [], [2], [2], [], [1]]
    assert corpus.documents.columns == ["dataset", "source", "row", "label"]
    assert corpus.documents["label"].dtype == pl.Int8
    assert corpus.documents.drop("dataset").rows() == [
        *[("a.parquet", 1, 1), ("a.parquet", 2, None), ("a.parquet", 3, 0)],
        *[("b.parquet", 1, 0), ("b.parquet", 2, None), ("b.parquet", 3, 1)],
    ]
    assert id_corpus(["a", ""]).documents.rows() == [(None, None, 1), (None, None, 2)]
    for call in Tokenizer.train, count_words, Reference.from_texts:
        with pytest.raises(TokmillError, match="keep_fields"):
            call(tmp_path, keep_fields=["label"])


def test_a_skipped_record_keeps_its_place(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a", "n": 7}\n{"te\n{"text": "b", "n": 9}\n')
    with pytest.warns(TokmillNotice, match="a.jsonl:2: skipped"):
        corpus = id_corpus(tmp_path / "a.jsonl", keep_fields="n", on_error="skip")
    assert corpus.to_lists() == [[1], [], [2]]
    assert corpus.documents["n"].to_list() == [7, None, 9]


def test_word_models_read_running_text_by_line_and_subword_models_whole(tmp_path):
    (tmp_path / "a.md").write_text("# a\n\nb c\n")
    assert id_corpus(tmp_path / "a.md").documents["row"].to_list() == [1, 3]
    assert len(id_corpus(tmp_path / "a.md", document="file").ids) == 1
    for algorithm in "word", "bpe":
        tok = Tokenizer.train([tmp_path / "a.md"], algorithm=algorithm, segmenter="pattern")
        texts = ["# a", "b c"] if algorithm == "word" else ["# a\n\nb c\n"]
        assert tok.model == Tokenizer.train(texts, algorithm=algorithm, segmenter="pattern").model


def test_segmented_words_are_framed_as_texts_are():
    frame = {"bos_token": "<s>", "eos_token": "</s>"}
    tok = Tokenizer.train(TEXTS, algorithm="word", segmenter="whitespace", **frame)
    words = Segmenter("whitespace").segment(TEXTS)
    for options in {"bos": True}, {"bos": True, "eos": True}:
        expected = [tok.encode(text, **options) for text in TEXTS]
        assert tok.encode_segmented(words, **options).to_series().to_list() == expected


IDLE = {
    "alpha": lambda tok: tok.encode("a", alpha=0.5),
    "seed": lambda tok: tok.encode_batch(["a"], seed=1),
    "nbest_size": lambda tok: tok.encode("a", enable_sampling=True, nbest_size=5),
    "bos'": lambda tok: tok.encode("a", boss=True),
    "workers": lambda tok: tok.encode_batch(["a"], workers=0),
    "workers ": lambda _: count_words({"a": 1}, workers=-1),
    "vocab_size": lambda _: count_words(TEXTS, vocab_size=5),
    "vocab_size ": lambda _: Segmenter(vocab_size=500),
    "lowercase": lambda _: count_words(TEXTS, Segmenter("char"), lowercase=True),
    "enable_sampling": lambda _: Tokenizer.train(TEXTS, enable_sampling=True),
    "seed ": lambda _: Tokenizer.train(TEXTS, seed=1),
    "seed w": lambda _: id_corpus(TEXTS, seed=1),
    "hmm": lambda _: count_words({"a": 1}, hmm=False),
    "phrase_share": lambda _: Tokenizer.train({"a": 1}, phrase_share=0.5),
    "workers w": lambda tok: tok.encode("a", workers=2),
    "memory": lambda _: id_corpus(TEXTS, memory=100),
    "encoding": lambda _: Tokenizer.train(TEXTS, encoding="gbk"),
    "text_field": lambda _: Tokenizer.train({"a": 1}, text_field="body"),
    "document": lambda _: Reference.from_texts(TEXTS, document="file"),
    "on_error": lambda _: id_corpus(TEXTS, on_error="skip"),
    "on_error ": lambda _: Segmenter(on_error="skip"),
    "word_list_encoding": lambda _: Segmenter(word_list_encoding="gbk"),
}


@pytest.mark.parametrize("name", IDLE)
def test_a_keyword_that_would_do_nothing_is_refused(ours, name):
    with pytest.raises(TokmillError, match=name):
        IDLE[name](ours)


@pytest.mark.parametrize("call", [Tokenizer.train, count_words, id_corpus, Reference.from_gold])
def test_a_reading_keyword_must_be_for_one_of_the_files(call, tmp_path):
    (tmp_path / "a.txt").write_text("a b\n")
    (tmp_path / "a.csv").write_text("text\na b\n")
    for name, idle in ("a.txt", {"quotes": "none"}), ("a.csv", {"document": "file"}):
        with pytest.raises(TokmillError, match=next(iter(idle))):
            call([tmp_path / name], **idle)
        call([tmp_path], **idle)


def test_a_default_may_be_spelt_out(tok):
    defaults = {"enable_sampling": False, "alpha": 0.1, "nbest_size": -1, "seed": None}
    assert tok.encode("red x", **defaults) == tok.encode("red x")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("encode {model} {text} --seed 1", "--seed needs"),
        ("encode {model} {text} --enable-sampling --nbest-size 3", "nbest_size is for unigram"),
        ("segment {text} --word-list-encoding gbk", "--word-list-encoding"),
    ],
)
def test_the_filters_refuse_such_flags(ours, tmp_path, capfd, arguments, message):
    ours.save(tmp_path / "model")
    (tmp_path / "a.txt").write_text("red\n")
    assert invoke(arguments.format(model=tmp_path / "model", text=tmp_path / "a.txt").split()) == 1
    assert message in capfd.readouterr().err


FORKING = """if True:
    import os, signal
    import polars as pl
    from tokmill import Segmenter, Tokenizer, TokmillError, Vocab, count_words, id_corpus

    def in_child(*calls):
        for call in calls:
            if not os.fork():
                signal.alarm(120)
                try:
                    call()
                    print("works", flush=True)
                except TokmillError as error:
                    print("spawn" if "spawn" in str(error) else error, flush=True)
                os._exit(0)
            os.wait()

    in_child(lambda: Vocab(["a"]))
    texts, cut = ["a b " * 9] * 99_000, Segmenter("whitespace")
    tok, vocab = Tokenizer.train(texts, algorithm="char"), Vocab(["a"])
    corpus, column = id_corpus(texts, algorithm="char"), pl.Series(texts)
    in_child(lambda: Vocab(["a"]), lambda: id_corpus(texts), lambda: Tokenizer.train(texts))
    in_child(lambda: count_words(texts))
    in_child(
        lambda: tok.decode_batch(tok.encode_batch(column)).to_list(),
        lambda: tok.encode_batch(column.cast(pl.Categorical)),
        lambda: (cut.cut_flat(column), cut.distinct_words(column)),
        lambda: (vocab.lookup(cut.cut_batch(texts)), vocab.token_freqs),
        lambda: (corpus.to_flat(), corpus.to_lists()),
    )
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is the default only there")
def test_a_forked_child_works_or_is_told_to_spawn():
    printed = subprocess.check_output([sys.executable, "-c", FORKING], cwd=ROOT, text=True)
    assert printed.split() == ["works", *["spawn"] * 4, *["works"] * 5]
