"""Phrases, extension and the memory budget."""

import random

import pytest

from tests.conftest import sample_lines
from tokenizer_core import Segmenter, Tokenizer, TokmillError, TokmillNotice, count_words
from tokenizer_core.algorithms.recipe import Recipe
from tokenizer_core.runs.stored_model import origins_of
from tokenizer_core.settings.tokenizing import TokenizingSettings

pytestmark = pytest.mark.filterwarnings("ignore:The corpus is too small")


def token_count(tokenizer, lines):
    return tokenizer.encode_batch(lines).list.len().sum()


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_phrases_cross_words_only_when_allowed(algorithm):
    texts = ["我们在纽约生活"] * 5
    assert Tokenizer.train(texts, algorithm=algorithm).tokenize(texts[0]) == [texts[0]]
    for source, share in (texts, 0), (count_words(texts), None):
        inside = Tokenizer.train(source, algorithm=algorithm, phrase_share=share)
        assert inside.tokenize(texts[0]) == ["我们", "在", "纽约", "生活"]


def test_phrases_save_tokens_on_real_text():
    lines, unseen = sample_lines("zh", 20_000), sample_lines("zh", 2000, seed=1)
    inside, across = (Tokenizer.train(lines, vocab_size=12_000, phrase_share=s) for s in (0, None))
    assert across.vocab_size == 12_000
    assert token_count(across, unseen) < 0.95 * token_count(inside, unseen)


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_a_sampled_corpus_gives_one_model_whatever_the_chunks_and_workers(algorithm):
    lines = sample_lines("zh", 8000)
    recipe = Recipe(TokenizingSettings(algorithm=algorithm, vocab_size=6000, memory=16))
    vocab, models = recipe.vocab(count_words(lines)).lazy(), []
    for size, workers in (8000, 1), (700, 3):
        corpus = (Segmenter().segment(lines[at : at + size]) for at in range(0, len(lines), size))
        models.append(recipe.train(vocab, 0, corpus, workers).model)
    assert models[0] == models[1]


def test_past_the_budget_the_rarest_words_go_and_the_share_is_reported():
    draw = random.Random(0)
    rare = {"".join(draw.choices("abcdefgh", k=28)): 1 for _ in range(60_000)}
    with pytest.warns(TokmillNotice, match=r"left out the rarest words: 4\d\.\d\d% of the text"):
        ours = Tokenizer.train(rare | {"xyz": 9999}, vocab_size=400, memory=16)
    assert ours.tokenize("xyz") == ["xyz"]


def test_one_endless_word_of_random_han_is_thinned_to_the_budget():
    draw = random.Random(0)
    text = "".join(chr(draw.randrange(0x4E00, 0x9FD6)) for _ in range(600_000))
    with pytest.warns(TokmillNotice, match=r"left out the rarest words: 5\d\.\d\d% of the text"):
        ours = Tokenizer.train([text], segmenter="pattern", vocab_size=2000, memory=16)
    assert ours.decode(ours.encode(text)) == text


def test_extension_keeps_old_ids_and_reaches_every_new_token():
    base = Tokenizer.train(["red fox"] * 3)
    before = base.encode("red fox")
    longer = Tokenizer.train(["山高水长"] * 3, extend=base, add_tokens=20)
    assert longer.model.tokens[: base.vocab_size] == base.model.tokens
    assert longer.model.merges[: len(base.model.merges)] == base.model.merges
    assert longer.encode("red fox") == base.encode("red fox") == before
    assert longer.tokenize("山高水长") == ["山高水长"]
    new = origins_of(base.model, longer.model).row(-1, named=True)
    assert new == {
        "id": longer.vocab_size - 1,
        "token": "山高水长",
        "old_ids": base.encode("山高水长"),
    }


def test_a_word_vocabulary_extends_by_appending():
    base = Tokenizer.train(["red fox"], algorithm="word", lowercase=True)
    longer = Tokenizer.train(["HEN hen fox owl cat"], extend=base, add_tokens=2)
    assert longer.model.tokens == ["<unk>", "red", "fox", "hen", "owl"]


def test_a_wordpiece_model_cannot_be_extended():
    with pytest.raises(TokmillError, match="not for wordpiece"):
        Tokenizer.train(["a"], extend=Tokenizer.train(["a"], algorithm="wordpiece"), add_tokens=1)
