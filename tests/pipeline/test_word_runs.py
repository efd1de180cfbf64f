"""A run's clean words, document counts and padded rows, against the calls in memory."""

import pickle
import random
import shutil
import tracemalloc
from pathlib import Path

import polars as pl
import pytest

from tests.test_cleaning import plain_table, plain_words
from tests.test_padding import listed, plain_padded
from tokenizer_core.errors import TokmillNotice
from tokmill import Tokenizer, TokmillError, id_corpus, open_run

WORD = "run", "reviews.csv", "--out", "out", "--algorithm", "word", "--segmenter", "whitespace"
CLEAN = "--stop-words", "stop.txt", "--drop-punctuation", "--min-length", 2, "--lowercase"
CLEANING = {"stop_words": ["The"], "drop_punctuation": True, "min_length": 2, "lowercase": True}


def write_reviews(count, words=9):
    """Each text is distinct, and its label is its number."""
    draw, some = random.Random(0), ["the", "The", "a", "fox", "hen", "...", "纽约", "，", "owl"]
    texts = [
        " ".join([f"n{n}", *draw.choices(some, k=draw.randrange(words))]) * (n % 7 != 3)
        for n in range(count)
    ]
    pl.DataFrame({"label": range(count), "text": texts}).write_csv("reviews.csv")
    Path("stop.txt").write_text("The\nof course\n")
    return texts


def frequencies():
    return pl.read_parquet("out/latest/frequencies.parquet").rows()


def test_a_clean_run_gives_the_words_counts_and_rows_of_the_python_calls(tokmill):
    texts = write_reviews(300)
    more = "--keep-field", "label", "--chunk-size", 2000, "--eos-token", "<eos>"
    (notice,) = tokmill.json(*WORD, *CLEAN, *more)["notices"][:1]
    assert "can never match" in notice and "'of course'" in notice
    run, lists = open_run("out"), [text.lower().split() for text in texts]
    assert frequencies() == plain_table(lists)
    words = pickle.loads(pickle.dumps(run.words()))
    assert [*words] == [*words] == [plain_words(text, **CLEANING) for text in texts if text]
    corpus = id_corpus(texts, segmenter="whitespace", eos_token="<eos>", **CLEANING)
    labels = run.documents()["label"].to_numpy()
    assert (run.to_padded(4).ids == corpus.to_padded(4).ids[labels]).all()
    assert tokmill("verify", "out").code == 0

    # Sums that are brought up to date, and a filter that segments nothing again.
    with Path("reviews.csv").open("a") as file:
        file.write("300,fox fox zebra\n")
    assert tokmill.computed(*WORD, *CLEAN, *more, "--workers", 1)[0] == 1
    assert frequencies() == plain_table([*lists, ["fox", "fox", "zebra"]])
    assert tokmill.computed(*WORD, "--lowercase", *more)[:3] == [0, 0, 1]


@pytest.mark.parametrize("kind", ["parquet", "megatron"])
def test_labels_stay_with_their_rows_through_a_split_and_a_shuffle(tokmill, kind):
    texts = write_reviews(200)
    more = "--valid-fraction", 0.2, "--shuffle", "--shard-size", 300, "--shard-format", kind
    tokmill.json(
        *WORD, "--keep-field", "label", "--chunk-size", 3000, "--eos-token", "<eos>", *more
    )
    run, seen = open_run("out/latest"), []
    for split in "train", "valid":
        labels = run.documents(split)["label"].to_list()
        lists = [run.tokenizer.encode(texts[label], eos=True) for label in labels]
        assert listed(run.to_padded(5, split, pad_id=-100)) == plain_padded(lists, 5, -100, True)
        assert [*run.words(split)] == [texts[label].split() for label in sorted(labels)]
        seen += labels
    assert sorted(seen) == [n for n, text in enumerate(texts) if text]
    assert frequencies() == plain_table([*run.words()])
    pieces = [*run.words(max_length=3)]
    assert max(map(len, pieces)) == 3 and sum(pieces, []) == sum(run.words(), [])  # noqa: RUF017


def test_words_are_read_a_chunk_at_a_time_from_a_run_that_made_no_model(tokmill):
    texts = write_reviews(3000, words=200)
    folder = tokmill.json(*WORD, *CLEAN, "--until", "segment", "--chunk-size", 100_000)["run"]
    words = open_run(folder).words()
    assert next(iter(words)) == plain_words(texts[0], **CLEANING)
    tracemalloc.start()
    total = sum(map(len, words))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * total  # What the pointers to all of them would take.
    with pytest.raises(TokmillError, match="no validation documents"):
        open_run(folder).words("valid")
    with pytest.raises(TokmillError, match="has no shards"):
        open_run(folder).to_padded(4)
    shutil.copy(Path(folder, "segmented/000001.parquet"), Path(folder, "segmented/000000.parquet"))
    with pytest.raises(TokmillError, match=r"000000\.parquet: damaged"):
        next(iter(words))


def test_a_count_table_gives_its_own_document_counts_or_none(tokmill):
    Path("counts.tsv").write_text("a\t3\nb\t1\n")
    pl.DataFrame({"word": ["a"], "count": [3], "documents": [2]}).write_parquet("counts.parquet")
    tables = {"tsv": [("a", 3, None), ("b", 1, None)], "parquet": [("a", 3, 2)]}
    for suffix, rows in tables.items():
        flags = "--counts", f"counts.{suffix}", "--algorithm", "word", "--until", "count"
        run = open_run(tokmill.json("run", "--out", "out", *flags)["run"])
        assert pl.read_parquet(run.folder / "frequencies.parquet").rows() == rows
    with pytest.raises(TokmillError, match="no segmented words"):
        run.words()


def test_words_leave_out_the_duplicates(tokmill):
    texts = [*filter(None, write_reviews(60))]
    pl.DataFrame({"text": texts + texts[::2]}).write_csv("reviews.csv")
    tokmill.json(*WORD, "--dedup", "exact", "--chunk-size", 1000, "--until", "count")
    (folder,) = Path("out/runs").iterdir()
    words = open_run(folder).words()
    assert [*words] == list(map(str.split, texts))
    assert pl.read_parquet(folder / "frequencies.parquet").rows() == plain_table([*words])
    shutil.rmtree("out/.tokmill/objects")
    with pytest.raises(TokmillError, match="no longer says which documents"):
        list(words)


def test_drift_counts_the_unknown_words_that_subsampling_drops(tokmill):
    Path("a.txt").write_text("".join(f"the the fox rare{n}\n" for n in range(100)))
    flags = "--algorithm", "word", "--segmenter", "whitespace", "--min-freq", 2
    tokmill.json("run", "a.txt", "--out", "out", *flags, "--subsample", 0.001)
    Path("b.txt").write_text("the " + "zebra " * 99)
    result = tokmill.json("run", "a.txt", "b.txt", "--out", "out", "--keep-model")
    old, new = ((one["unknown"], one["tokens"]) for one in result["drift"].values())
    assert (old, new) == ((100, 400), (99, 100)) and result["counts"]["unknown"] < 50


def test_a_word_model_encodes_other_text_and_its_lost_list_is_named(tokmill):
    Path("stop.txt").write_text("the\n")
    words = "run", "corpus", "--out", "words", "--algorithm", "word", "--stop-words", "stop.txt"
    tokmill.json(*words, "--until", "vocab")
    found = {word for words in open_run("words").words() for word in words}
    assert "the" not in found and "The" in found
    dropped = tokmill.json(*words)["counts"]["dropped"]
    given = tokmill.json("run", "corpus", "--out", "again", "--tokenizer", "words")
    assert given["counts"]["dropped"] == dropped > 0
    first, again = ([ids.tolist() for ids in open_run(n).shards] for n in ("words", "again"))
    assert first == again

    Path("stop.txt").unlink()
    assert "--stop-words is gone" in tokmill.refused(*words[:4], "--keep-model")


def test_a_word_model_given_by_name_subsamples_as_a_kept_one_does(tokmill):
    def ids(out, *flags):
        result = tokmill.json("run", "reviews.csv", "--out", out, "--seed", 5, *flags)
        return [one.tolist() for one in open_run(out).shards], result["counts"]["dropped"]

    write_reviews(200)
    first = ids("out", *WORD[4:], "--subsample", 0.01)
    given = "--tokenizer", "out", "--chunk-size", 3000
    assert first[1] > 0
    assert ids("direct", *given) == ids("tables", *given, "--word-tables") == first
    assert ids("direct", "--keep-model") == first
    assert tokmill("verify", "direct").code == 0
    special = "run", "reviews.csv", "--out", "special", *given, "--allow-special"
    assert "subsamples words" in tokmill.refused(*special)


def test_a_segmenter_that_near_duplicates_would_not_use_is_refused(tokmill):
    Tokenizer.train(["a b"], algorithm="word", segmenter="whitespace").save("model")
    flags = "--tokenizer", "model", "--dedup", "near", "--segmenter", "pattern"
    assert "--segmenter would do nothing" in tokmill.refused("run", "corpus", "--out", "o", *flags)


def test_a_file_name_among_texts_is_pointed_out(tokmill):
    with pytest.warns(TokmillNotice, match="also a file's name"):
        Tokenizer.train(["corpus/en.txt"], algorithm="word")
