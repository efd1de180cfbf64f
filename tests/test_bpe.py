import json
import random

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import pre_tokenizers

from tests import oracles
from tests.conftest import sample_lines
from tests.strategies import word_counts
from tokenizer_core import Tokenizer, TokmillError, TokmillNotice
from tokenizer_core.algorithms.model import BYTE_LETTERS, Model
from tokenizer_core.text.dialects import PATTERNS
from tokenizer_core.text.rules import Rules

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")
CLASSIC = {"alphabet": "chars", "segmenter": "whitespace"}


def merges_of(tokenizer):
    tokens = tokenizer.model.tokens
    return [(tokens[left], tokens[right]) for left, right, _ in tokenizer.model.merges]


def letters(text):
    return [BYTE_LETTERS[byte] for byte in text.encode()]


def test_merges_and_ids_equal_those_of_tokenizers_on_real_text():
    languages = ("zh", "en", "mixed")
    lines = [line for language in languages for line in sample_lines(language, 2500)]
    peer = tokenizers.Tokenizer(tokenizers.models.BPE())
    peer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(tokenizers.Regex(PATTERNS["qwen2"]), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=9000,
        min_frequency=2,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    peer.train_from_iterator(lines, trainer)
    ours = Tokenizer.train(lines, segmenter="pattern", vocab_size=9000)
    assert merges_of(ours) == list(map(tuple, json.loads(peer.to_str())["model"]["merges"]))

    unseen = [line for language in languages for line in sample_lines(language, 2000, seed=1)]
    unseen.append("".join(filter(str.isalpha, "".join(unseen[:300]))))  # One very long piece.
    assert ours.encode_batch(unseen).to_list() == [one.ids for one in peer.encode_batch(unseen)]


@given(word_counts(), st.integers(0, 20), st.none() | st.integers(1, 5))
def test_training_over_characters_matches_the_oracle(counts, wanted, longest):
    size = 2 + len(set("".join(counts))) + wanted
    ours = Tokenizer.train(counts, **CLASSIC, vocab_size=size, max_token_length=longest)
    corpus = [(tuple(word), count) for word, count in counts.items()]
    assert merges_of(ours) == oracles.bpe_merges(
        corpus, wanted, lambda pair, _: pair, longest or 99
    )


@given(word_counts("a山水é", longest=5), st.integers(0, 25))
def test_training_over_bytes_matches_the_oracle(counts, wanted):
    def ids(pair, merges):
        tokens = [*BYTE_LETTERS.values(), *map("".join, merges)]
        return list(map(tokens.index, pair))

    ours = Tokenizer.train(counts, segmenter="pattern", vocab_size=257 + wanted)
    corpus = [(tuple(letters(word)), count) for word, count in counts.items()]
    assert merges_of(ours) == oracles.bpe_merges(corpus, wanted, ids)


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.booleans())
def test_any_merges_encode_as_the_oracle_does(seed, shuffled):
    """Merges that cut across characters, and ranks in any order, as imported files may have."""
    draw, alphabet = random.Random(seed), "a一丁中丸𠮷é"
    texts = ["".join(draw.choices(alphabet, k=draw.choice([2, 5, 14, 50]))) for _ in range(12)]
    tokens, merges = list(BYTE_LETTERS.values()), []
    for _ in range(draw.randrange(40)):
        symbols = oracles.bpe_encode(letters(draw.choice(texts)), merges)
        if len(symbols) > 1:
            at = draw.randrange(len(symbols) - 1)
            merges.append((symbols[at], symbols[at + 1]))
    tokens += dict.fromkeys(map("".join, merges))
    if shuffled:
        draw.shuffle(merges)
    model = Model(
        algorithm="bpe",
        rules=Rules(name="pattern"),
        tokens=tokens,
        byte_level=True,
        merges=[tuple(map(tokens.index, (a, b, a + b))) for a, b in merges],
    )
    encoded = Tokenizer(model).encode_batch(texts)
    assert [[tokens[i] for i in ids] for ids in encoded] == [
        oracles.bpe_encode(letters(text), merges) for text in texts
    ]


@pytest.mark.parametrize("length", [31, 32, 33, 64, 65, 511, 513, 1024, 1025, 1057])
def test_long_words_encode_as_the_oracle_does(length):
    draw = random.Random(length)
    ours = Tokenizer.train(["".join(draw.choices("ab", k=300))], **CLASSIC, vocab_size=30)
    word = "".join(draw.choices("ab", k=length))
    assert ours.tokenize(word) == oracles.bpe_encode(word, merges_of(ours))


def test_words_of_many_stretches_and_levels_encode_as_tokenizers_does(tmp_path):
    draw = random.Random(0)
    ours = Tokenizer.train(["".join(draw.choices("ab山", k=3000))], vocab_size=400)
    ours.save(tmp_path)
    peer = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    # No token spans a z, so the second word is cut into stretches. The first cannot be.
    long = ["".join(draw.choices(kinds, k=150_000)) for kinds in ("ab", "ab山z")]
    texts = ["", "ab", *long, "", " ".join(long), "ba", ""]
    assert ours.encode_batch(texts).to_list() == [one.ids for one in peer.encode_batch(texts)]


def test_the_classic_example():
    counts = {"low": 5, "lower": 2, "newest": 6, "widest": 3}
    ours = Tokenizer.train(counts, **CLASSIC, word_end="</w>", vocab_size=18)
    assert merges_of(ours)[:3] == [("e", "s"), ("es", "t"), ("est", "</w>")]
    assert ours.tokenize("lowest") == ["low", "est</w>"]
    assert ours.decode(ours.encode("lowest  newest")) == "lowest newest"


def test_an_unseen_character_is_unknown_or_spelt_in_bytes():
    special = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"]
    options = {"alphabet": "chars", "segmenter": "punctuation", "special_tokens": special}
    plain = Tokenizer.train(["hi, you"] * 2, **options)
    assert plain.tokenize("hi 😁") == ["hi", "[UNK]"]
    assert list(map(plain.token_to_id, special)) == [0, 1, 2, 3, 4]
    spelt = Tokenizer.train(["hi, you"] * 2, **options, byte_fallback=True)
    assert spelt.tokenize("é") == ["<0xC3>", "<0xA9>"]


def test_character_coverage_leaves_out_the_rarest():
    ours = Tokenizer.train({"ab": 99, "c": 1}, **CLASSIC, character_coverage=0.99)
    assert ours.tokenize("abc") == ["ab", "<unk>"]


def test_text_is_never_merged_into_a_token_that_means_something_else():
    text = "<unk> <0x41> <|endoftext|> a</w>"
    raw = Tokenizer.train([text.replace(" ", "")] * 3 + ["x<unk>y<0x41>"] * 9, segmenter="raw")
    assert raw.decode(raw.encode(text)) == text
    assert not {raw.unk_id, raw.eos_id} & {*raw.encode(text)}
    classic = Tokenizer.train([text, "a a a"] * 3, **CLASSIC, word_end="</w>")
    assert classic.decode(classic.encode(text)) == text


def test_counts_past_32_bits():
    ours = Tokenizer.train({"ab": 2**32 + 1, "cd": 7}, vocab_size=258)
    assert merges_of(ours) == [("a", "b")]


def test_one_long_line_is_trained_on():
    ours = Tokenizer.train(["山高水长" * 4000], segmenter="pattern", vocab_size=270)
    assert ours.tokenize("山高水长") == ["山高水长"]


def test_a_small_corpus_gives_a_smaller_model_and_says_so():
    with pytest.warns(TokmillNotice, match="too small for 1,000 tokens.* 259"):
        assert Tokenizer.train(["red fox", "red hen"], vocab_size=1000).vocab_size == 259


def test_a_size_below_the_alphabet_gives_the_minimum():
    with pytest.raises(TokmillError, match="256 bytes and 1 special token need at least 257"):
        Tokenizer.train(["a"], vocab_size=200)
    word = "".join(map(chr, range(0x4E00, 0x4E00 + 500)))
    with pytest.raises(TokmillError, match="at least 502"):
        Tokenizer.train([word], **CLASSIC, vocab_size=300)


def test_dropout_skips_each_merge_with_probability_alpha():
    ours = Tokenizer.train({"ab": 2}, vocab_size=258)
    for alpha in (0, 0.3, 1):
        sampled = ours.encode_batch(["ab"] * 4000, enable_sampling=True, alpha=alpha, seed=1)
        assert (sampled.list.len() == 2).mean() == pytest.approx(alpha, abs=0.025)
