import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import oracles
from tests.strategies import word_counts
from tokenizer_core import Tokenizer

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")


def spelt(counts):
    return [((word[0], *("##" + c for c in word[1:])), count) for word, count in counts.items()]


def learnt(tokenizer, counts):
    return tokenizer.model.tokens[5 + 2 * len(set("".join(counts))) :]


@given(word_counts("abcd"), st.sampled_from([0.0, 1.5]))
def test_each_merge_gains_the_most_until_none_gains_enough(counts, min_gain):
    ours = Tokenizer.train(counts, algorithm="wordpiece", min_gain=min_gain)
    corpus = spelt(counts)
    for token in learnt(ours, counts):
        gains = oracles.gains(corpus)
        pair = max((pair for pair in gains if pair[0] + pair[1][2:] == token), key=gains.get)
        assert gains[pair] == pytest.approx(max(gains.values()))
        assert gains[pair] > min_gain
        corpus = oracles.merged_corpus(corpus, *pair, "##")
    assert max(oracles.gains(corpus).values(), default=0) <= min_gain + 1e-6


@given(word_counts())
def test_by_frequency_it_is_bpe(counts):
    ours = Tokenizer.train(counts, algorithm="wordpiece", criterion="frequency")
    ids = ours.model.tokens.index
    merges = oracles.bpe_merges(
        spelt(counts), 99, lambda pair, _: list(map(ids, pair)), marker="##"
    )
    assert learnt(ours, counts) == [left + right[2:] for left, right in merges]


@given(word_counts(), st.lists(st.text("abcd", min_size=1, max_size=12)))
def test_encoding_takes_the_longest_match_first(counts, words):
    ours = Tokenizer.train(counts, algorithm="wordpiece")
    expected = [token for word in words for token in oracles.longest_match(word, ours.model.tokens)]
    assert ours.tokenize(" ".join(words)) == expected


def test_a_seen_character_is_known_in_both_forms():
    ours = Tokenizer.train(["ab 山"], algorithm="wordpiece")
    assert ours.tokenize("ba山山") == ["b", "##a", "山", "山"]
    assert ours.decode(ours.encode("ba ab")) == "ba ab"


def test_a_word_of_over_100_characters_is_unknown_as_in_bert():
    ours = Tokenizer.train(["é"], algorithm="wordpiece")
    assert len(ours.encode("é" * 100)) == 100
    assert ours.tokenize("é" * 101) == ["[UNK]"]


def test_every_run_gives_the_same_model():
    options = {"algorithm": "wordpiece", "vocab_size": 16}
    runs = (
        Tokenizer.train(["stone notes onset tones"], **options, workers=1 + n % 3)
        for n in range(20)
    )
    assert len({run.model.model_dump_json() for run in runs}) == 1
