"""Bits per byte against a plain oracle, and the recommendation that is drawn from them."""

import json
import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from tests.test_scores import KINDS, UNSEEN, WORDS, lines, trained
from tokenizer_core import Tokenizer
from tokenizer_core.evaluation import Reference, Scores, bits_per_byte
from tokenizer_core.evaluation.bigram import Bigram
from tokenizer_core.evaluation.bits import passages
from tokenizer_core.evaluation.by_dataset import DatasetScores, noise_in_bits, score_datasets
from tokenizer_core.evaluation.recommending import Candidate, advise
from tokenizer_core.formats.library import LibraryTokenizer
from tokenizer_core.kernels.strings import Strings

LOSSLESS = ("bpe", "unigram", "raw")


def discounted(pairs):
    """The chance of an outcome in a context, given its chance in the model below."""
    counts = Counter(pairs)
    times = Counter(counts.values())
    discount = (times[1] + 1) / (times[1] + 2 * times[2] + 2)
    totals, kinds = Counter(c for c, _ in pairs), Counter(c for c, _ in counts)

    def chance(context, outcome, below):
        if not totals[context]:
            return below
        kept = max(counts[context, outcome] - discount, 0)
        return (kept + discount * kinds[context] * below) / totals[context]

    return chance


def kneser_ney(sequences, size):
    """The chance of a whole sequence, as bits."""
    pairs = [pair for sequence in sequences for pair in pairwise([None, *sequence, None])]
    after, alone = discounted(pairs), discounted([("any", right) for _, right in set(pairs)])
    return lambda sequence: sum(
        -math.log2(after(left, right, alone("any", right, 1 / (size + 1))))
        for left, right in pairwise([None, *sequence, None])
    )


def surfaces(tokenizer, text):
    """Each id with the bytes since the one before, or with None if it spells them."""
    ids, spans = tokenizer.encode_with_offsets(text, "byte")
    data, is_restored = text.encode(), tokenizer.decode(ids) == text
    covered = [data[a:b] for a, b in pairwise([0, *(end for _, end in spans), len(data)])]
    own = [*(tokenizer.spelling.texts[i] for i in ids), b""]
    found = zip([*ids, None], covered, own, strict=True)
    return [(i, None if is_restored or got == spelt else got) for i, got, spelt in found]


def plain_bits(tokenizer, texts, training):
    model = kneser_ney(map(tokenizer.encode, training), tokenizer.vocab_size)
    known = [pair for text in training for pair in surfaces(tokenizer, text)]
    met = [pair for text in texts for pair in surfaces(tokenizer, text)]
    by_id, speller = discounted(known), kneser_ney({t for _, t in known} - {None}, 256)
    other = (sum(t is not None for _, t in set(known)) + 0.5) / (len(set(known)) + 1)
    below = [1 - other if t is None else other * 2 ** -speller(t) for _, t in met]
    lost = -sum(math.log2(by_id(*pair, p)) for pair, p in zip(met, below, strict=True))
    lost *= any(t is not None for _, t in met)
    return np.array([sum(model(tokenizer.encode(text)) for text in texts) + lost, lost])


def some_lines(words, count, seed):
    return [line for line in lines(words, count, seed) if line]


@pytest.mark.parametrize("kind", KINDS)
def test_bits_match_a_plain_model(kind):
    texts, training = some_lines(WORDS + UNSEEN, 40, 1), some_lines(WORDS + UNSEEN[:3], 100, 2)
    found = bits_per_byte(trained(kind), *map(Reference.from_texts, (texts, training)))
    size = len("".join(texts).encode())
    assert found == pytest.approx(plain_bits(trained(kind), texts, training) / size)
    assert (found.lost == 0) == (kind in LOSSLESS)


@pytest.mark.parametrize(("kind", "count"), [("bpe", 30), ("word", 30), ("word", 1)])
def test_without_training_text_each_fold_is_predicted_from_the_others(kind, count):
    texts = some_lines(WORDS + UNSEEN, 40, 1)[:count]
    rests = [[text for n, text in enumerate(texts) if n % 4 != fold] for fold in range(4)]
    total = sum(plain_bits(trained(kind), texts[n::4], rest) for n, rest in enumerate(rests))
    found = bits_per_byte(trained(kind), Reference.from_texts(texts))
    assert found == pytest.approx(total / len("".join(texts).encode()))


def test_the_chances_of_all_sequences_add_up_to_one():
    model = Bigram(np.array([0, 1, 0, 0, 1, 1]), np.array([0, 1, 2, 2, 2, 3, 4, 4, 6]), 3)
    total = 0
    for length in range(12):
        every = np.indices([3] * length).reshape(length, 3**length).T
        total += np.exp2(-model.bits(every.ravel(), np.arange(3**length + 1) * length)).sum()
    assert 0.999 < total <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"lowercase": True, "vocab_size": 257},
        {"segmenter": "whitespace", "vocab_size": 257},
        {"algorithm": "word", "vocab_size": 2},
        {"algorithm": "char", "stop_words": "stop.txt"},
    ],
)
def test_no_way_of_losing_text_gets_below_its_entropy(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stop.txt").write_text("a\nb\nA\n")
    draw = random.Random(0)  # Eight characters, equally likely: three bits each.
    texts = ["".join(draw.choices("abcABC \t", k=200)) for _ in range(150)]
    tokenizer = Tokenizer.train(texts[50:], **options)
    found = bits_per_byte(tokenizer, *map(Reference.from_texts, (texts[:50], texts[50:])))
    assert found.total - found.lost < 2.7 and 3 < found.total < 4


@pytest.mark.parametrize("kind", ["bpe", "wordpiece"])
def test_the_library_gives_the_same_bits(kind, tmp_path):
    trained(kind).save(tmp_path)
    library = LibraryTokenizer(json.loads((tmp_path / "tokenizer.json").read_text()), kind, "asked")
    text = Reference.from_texts(some_lines(WORDS, 40, 1))
    assert bits_per_byte(library, text) == pytest.approx(bits_per_byte(trained(kind), text))


def test_long_documents_are_cut_into_passages_that_make_them_up():
    texts = ["a line\n" * 2000, "short", "天" * 9000, "word " * 1000]
    cut, owners = passages(Strings.from_texts(texts))
    parts = cut.to_arrow().to_pylist()
    joined = ["".join(p for p, o in zip(parts, owners, strict=True) if o == n) for n in range(4)]
    assert joined == texts and max(map(len, parts)) <= 4000 and parts[0].endswith("\n")


def test_the_noise_is_that_between_other_draws_of_the_text():
    training = Strings.from_texts(some_lines(WORDS, 300, 0))
    gaps, noises = [], []
    for seed in range(1, 41):
        texts = Strings.from_texts(some_lines(WORDS, 200, seed))
        names = np.array(["a", "b"])[np.arange(texts.size) % 2]
        one, other = (score_datasets(trained(k), texts, names, training) for k in ("bpe", "char"))
        size = len(texts.data)
        gaps.append(sum(a.bits - b.bits for a, b in zip(one, other, strict=True)) / size)
        noises.append(noise_in_bits(zip(one, other, strict=True)) / size)
    assert np.mean(noises) == pytest.approx(2 * np.std(gaps, ddof=1), rel=0.3)


def candidate(name, bits, tokens, *, swing=0, lost=0, blocks=32, size=1000, **others):
    """`bits` are per byte in each dataset, and `swing` is added and taken in turn by block."""
    datasets = []
    for n, rate in enumerate(np.atleast_1d(bits)):
        each = [[100, 100 * (rate + swing * (-1) ** block)] for block in range(blocks)]
        total = 100 * blocks
        datasets.append(DatasetScores(f"d{n}", 1, total, 1, 0, total * rate, total * lost, each))
    scores = Scores(size, tokens, *[0] * 9)
    return Candidate(name, name, name.split()[0], True, scores, datasets, **others)


@pytest.mark.parametrize(
    ("rival", "chosen", "words"),
    [
        (candidate("bpe b", 2.1, 50), "bpe a", "The next, bpe b, has 5.0% more"),
        (candidate("bpe b", 2.1, 50, swing=0.5), "bpe b", "within noise"),
        (candidate("bpe b", 2.004, 50), "bpe b", "only 0.20% apart"),
        (candidate("bpe b", 2.004, 200), "bpe a", "50.0% fewer tokens than bpe b"),
        (candidate("bpe b", 2.004, 99, size=2000), "bpe a", "the smaller of the two"),
        (candidate("word", 1.5, 50, lost=0.1), "bpe a", "word has fewer bits per byte, but"),
        (candidate("bpe b", 1.5, 50, lost=1e-5), "bpe b", "a guide, not proof"),
        (candidate("unigram", 1.9, 100), "unigram", "flatters Unigram. Of the others, take bpe a"),
        (candidate("bpe b", 1.9, 80, superword_share=0.3), "bpe b", "untested on superwords"),
        (candidate("bpe b", 2.1, 80, superword_share=0.3), "bpe a", "bpe b needs 20.0% fewer"),
        (candidate("bpe b", 2, 100), "bpe a", "either will do"),
        (candidate("bpe b", 1.9, 80, size=2000), "bpe b", "untested across sizes"),
    ],
)
def test_the_recommendation_says_what_it_rests_on(rival, chosen, words):
    advice = advise([candidate("bpe a", 2, 100), rival])
    assert advice.chosen.name == chosen and words in " ".join([advice.reason, *advice.cautions])


def test_too_little_text_and_a_dataset_that_disagrees_are_told():
    few = advise([candidate("bpe a", 2, 100, blocks=4), candidate("bpe b", 3, 200, blocks=4)])
    assert "too little held-out text" in few.reason
    split = advise([candidate("bpe a", [2, 2.2], 100), candidate("bpe b", [3, 2], 100)])
    assert split.cautions[0] == "On d1 it has 10.0% more bits per byte than bpe b."
