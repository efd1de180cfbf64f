import math
from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracles
from tests.strategies import word_counts
from tokenizer_core import Tokenizer, TokmillError
from tokenizer_core.algorithms.merging.weighted_words import WeightedWords
from tokenizer_core.algorithms.model import BYTE_TOKENS, Model
from tokenizer_core.algorithms.unigram.lattice import UnigramTables, edges_of
from tokenizer_core.algorithms.unigram.trainer import Lattices, em_step, losses
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.rules import Rules

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")
LATTICE = {"a": -1.5, "b": -2.0, " ": -1.0, "ab": -2.5, "ba": -3.125, "aba": -4.25, " a": -2.0}


def weighted_pieces(weights):
    longer = st.dictionaries(st.text("abc", min_size=2, max_size=4), weights, max_size=10)
    letters = st.fixed_dictionaries(dict.fromkeys("abc", weights))
    return st.builds(lambda a, b: a | b, letters, longer)


def tokenizer_of(scores):
    model = Model(
        algorithm="unigram",
        rules=Rules(name="pattern"),
        tokens=["<unk>", *BYTE_TOKENS, *scores],
        scores=[0.0] * 257 + list(scores.values()),
        special_ids=[0],
        unk_id=0,
        byte_fallback=True,
    )
    return Tokenizer(model)


def pieces_of(weights):
    """Their tables and their counts."""
    counts = np.array([0, *weights.values()], float)
    return UnigramTables.of(["", *weights], np.zeros(len(counts)), [], 0), counts


def stepped(model, uses, counts):
    words = WeightedWords(Strings.from_texts(list(counts)), np.array(list(counts.values())))
    return em_step(model, uses, Lattices.of(model, words, 1), 1)


def ranked(words, scores):
    ways = product(*(oracles.segmentations(word, scores) for word in words))
    paths = [sum(way, ()) for way in ways]
    return sorted(((sum(map(scores.get, path)), path) for path in paths), reverse=True)


@given(weighted_pieces(st.integers(-9, -1).map(float)), st.text("abc", min_size=1, max_size=9))
def test_viterbi_and_the_n_best_match_the_oracle(scores, word):
    ours, expected = tokenizer_of(scores), ranked([word], scores)
    best = [path for score, path in expected if score == expected[0][0]]
    # Of equals, the one whose pieces are longest from the end.
    assert tuple(ours.tokenize(word)) == max(best, key=lambda path: [len(p) for p in path[::-1]])

    found, total = ours.nbest(word, 5), sum(math.exp(score) for score, _ in expected)
    assert found[0].ids == ours.encode(word)
    assert len({tuple(one.tokens) for one in found}) == len(expected[:5])
    for one, (score, _) in zip(found, expected, strict=False):
        assert "".join(one.tokens) == word
        assert sum(map(scores.get, one.tokens)) == score
        assert one.probability == pytest.approx(math.exp(score) / total)


@given(weighted_pieces(st.integers(1, 9)), word_counts())
def test_an_em_step_matches_the_oracle(weights, counts):
    after, likelihood = stepped(*pieces_of(weights), counts)
    probabilities = {piece: weight / sum(weights.values()) for piece, weight in weights.items()}
    expected, expected_likelihood = oracles.expected_counts(counts, probabilities)
    assert likelihood == pytest.approx(expected_likelihood)
    assert after.tolist() == pytest.approx([expected[piece] for piece in ["", *weights]])


@settings(max_examples=40)
@given(weighted_pieces(st.integers(1, 9)), word_counts(longest=30))
def test_em_never_lowers_the_likelihood(weights, counts):
    (model, uses), likelihoods = pieces_of(weights), []
    for _ in range(6):
        uses, likelihood = stepped(model, uses, counts)
        likelihoods.append(likelihood)
    assert all(later >= earlier - 1e-5 for earlier, later in pairwise(likelihoods))


def test_a_long_word_does_not_underflow():
    after, likelihood = stepped(*pieces_of({"a": 1, "b": 999}), {"a" * 5000: 2})
    assert likelihood == pytest.approx(10_000 * math.log(0.001))
    assert after[1] == pytest.approx(10_000)


@given(weighted_pieces(st.integers(1, 9)))
def test_a_pieces_loss_is_that_of_its_next_best_spelling(weights):
    model, uses = pieces_of(weights)
    own_edges = edges_of(model, Strings.from_texts(["", *weights]))
    scores = {piece: math.log(weight / sum(weights.values())) for piece, weight in weights.items()}
    for piece, loss in zip(weights, losses(model, uses, own_edges)[1:], strict=True):
        others = [score for score, path in ranked([piece], scores) if len(path) > 1]
        assert loss == pytest.approx(
            weights[piece] * (scores[piece] - max(others, default=-math.inf))
        )


@pytest.mark.parametrize(
    ("alpha", "nbest_size"), [(1.0, -1), (0.3, -1), (0.5, 3), (0.0, 4), (1.0, 1)]
)
def test_samples_follow_the_exact_distribution(alpha, nbest_size):
    ours, draws = tokenizer_of(LATTICE), 20_000
    paths = ranked(["aba", " ab"], LATTICE)
    weights = {path: math.exp(alpha * score) for score, path in paths[: nbest_size % 999]}
    options = {"enable_sampling": True, "alpha": alpha, "nbest_size": nbest_size, "seed": 7}
    sampled = ours.encode_batch(["aba ab"] * draws, **options).to_list()
    seen = Counter(tuple(map(ours.id_to_token, ids)) for ids in sampled)
    assert set(seen) <= set(weights)
    for path, weight in weights.items():
        assert seen[path] / draws == pytest.approx(weight / sum(weights.values()), abs=0.012)


def test_counts_decide_the_pieces_as_the_text_would():
    counts = {"we": 9000, "stone": 2, "stove": 2}
    options = {"algorithm": "unigram", "vocab_size": 300}
    from_text = Tokenizer.train([word for word, n in counts.items() for _ in range(n)], **options)
    assert Tokenizer.train(counts, **options).model == from_text.model
    assert Tokenizer.train(counts | {"we": 9_000_000}, **options).tokenize("we") == ["we"]


def test_pruning_keeps_every_character_and_the_pieces_that_matter():
    counts = {"we": 9000, "stone": 2, "stove": 2}
    ours = Tokenizer.train(counts, algorithm="unigram", vocab_size=258 + 7 + 1)
    assert set(ours.model.tokens[258:]) == {*"westonv", "we"}


def test_too_many_paths_are_refused():
    with pytest.raises(TokmillError, match="at most 512"):
        tokenizer_of(LATTICE).nbest("a", 513)
    with pytest.raises(TokmillError, match="too long for its 512 best"):
        tokenizer_of(LATTICE).nbest("a" * 200_000, 512)
