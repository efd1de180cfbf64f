"""MinHash against exact Jaccard similarity, and the pairing of keys against a dictionary."""

import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import sample_lines
from tests.planting import planted, similar_earlier
from tokenizer_core.counting.distinct import Distinct
from tokenizer_core.counting.duplicates import sharing_keys
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for


def dropped(texts):
    stays = Distinct([texts], splitter_for(Rules(name="mixed")), 1).stays
    return np.flatnonzero(~stays).tolist()


@given(st.lists(st.integers(0, 6).map(lambda n: n << 61 | n % 2)), st.randoms())
def test_each_rank_is_paired_with_the_least_that_has_its_key(keys, draw):
    ranks = draw.sample(range(len(keys)), len(keys))
    least = {key: min(r for k, r in zip(keys, ranks, strict=True) if k == key) for key in keys}
    expected = [(r, least[k]) for k, r in zip(keys, ranks, strict=True) if least[k] != r]
    pairs = sharing_keys(np.array(keys, np.uint64), np.array(ranks, np.int64))
    assert list(zip(*pairs, strict=True)) == expected


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("count", [1200, pytest.param(12_000, marks=pytest.mark.slow)])
def test_planted_copies_go_and_other_documents_stay(language, count):
    texts = planted(sample_lines(language, 4 * count), language, count)
    best, gone = np.array(similar_earlier(texts, language)), np.zeros(len(texts), bool)
    gone[dropped(texts)] = True
    first = {}
    is_exact = np.array([first.setdefault(text, n) != n for n, text in enumerate(texts)])
    copies, others = (best > 0.9) & ~is_exact, best <= 0.5
    print(f"{gone[copies].sum()} of {copies.sum()} go, and {gone[others].sum()} of {others.sum()}")
    assert min(copies.sum(), (others & (best > 0.3)).sum()) > count / 50
    assert gone[copies].mean() >= 0.95 and gone[others].mean() < 0.001 and gone[is_exact].all()


def test_short_documents_are_not_taken_for_each_other():
    words = ["yes", "no", "good", "bad", "好", "不好", "谢谢", "!", "7"]
    texts = [" ".join(random.Random(n).choices(words, k=n % 6 + 1)) for n in range(20_000)]
    texts = [text for text in dict.fromkeys(texts) if not re.search(r"(\S+)( \1){4}", text)]
    assert dropped([*texts, *map(str, range(10, 50_000)), " ", "\t"]) == []


def test_pages_that_only_share_a_template_stay():
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefgh", k=6)) for _ in range(5000)]
    template = " ".join(draw.choices(words, k=128))
    # Any two have a similarity of 124 / 252.
    assert (
        len(dropped([f"{template} {' '.join(draw.choices(words, k=64))}" for _ in range(3000)])) < 3
    )


def test_long_tables_of_numbers_stay():
    tables = [np.random.default_rng(seed).integers(10**9, size=80_000) for seed in range(2)]
    assert dropped([" ".join(map(str, table)) for table in tables]) == []


def test_a_copy_that_is_wrapped_anew_goes():
    text = "the mill turns all day, and the miller sleeps beside it"
    assert dropped([text, "other", text.replace(" ", "\n  ")]) == [2]
