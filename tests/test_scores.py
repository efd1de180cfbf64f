"""Each score against a plain oracle that works on Python strings."""

import json
import math
import random
from collections import Counter
from functools import cache

import numpy as np
import pytest

from tests.conftest import corpus_file
from tokenizer_core import Segmenter, Tokenizer, TokmillError
from tokenizer_core.algorithms.model import BYTE_LETTERS, Model
from tokenizer_core.evaluation.reachability import unreachable_ids
from tokenizer_core.evaluation.reference import Reference
from tokenizer_core.evaluation.sampling import cut_to, sample, sample_of_datasets, with_draws
from tokenizer_core.evaluation.scores import score
from tokenizer_core.evaluation.scripts import passages_by_script
from tokenizer_core.formats.library import LibraryTokenizer
from tokenizer_core.kernels.hashing import hash_texts
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.rules import Rules

WORDS = [
    "我们",
    "天气",
    "很好",
    "北京",
    "大学",
    "学生",
    "。",
    "，",
    " the",
    " Then",
    " other",
    " 12",
    "\t",
]
UNSEEN = ["龘", " zebra", "𠮷", "  ", "Ａﬁ", "é"]
KINDS = {
    "bpe": {"vocab_size": 300},
    "unigram": {"algorithm": "unigram", "vocab_size": 310},
    "raw": {"segmenter": "raw", "vocab_size": 310},
    "folded": {"segmenter": "raw", "normal_form": "nfkc", "lowercase": True, "vocab_size": 310},
    "word_end": {"segmenter": "words", "alphabet": "chars", "word_end": "</w>", "vocab_size": 45},
    "wordpiece": {"algorithm": "wordpiece", "vocab_size": 44},
    "word": {"algorithm": "word"},
    "char": {"algorithm": "char"},
}


def lines(words, count, seed):
    draw = random.Random(seed)
    return ["".join(draw.choices(words, k=draw.randrange(12))) for _ in range(count)]


@cache
def trained(kind):
    return Tokenizer.train(lines(WORDS, 300, 0), **KINDS[kind])


def boundaries(text, ends):
    return {len("".join(text[:end].split())) for end in ends} - {0}


def plain_agreement(tokenizer, texts, words):
    shared = given = wanted = 0
    for text, cut in zip(texts, words, strict=True):
        ours = boundaries(text, [end for _, end in tokenizer.encode_with_offsets(text)[1]])
        theirs = {len("".join(cut[: i + 1])) for i in range(len(cut))}
        shared, given, wanted = shared + len(ours & theirs), given + len(ours), wanted + len(theirs)
    return shared / given, shared / wanted


@pytest.mark.parametrize("kind", KINDS)
def test_scores_match_plain_counting(kind):
    tokenizer, texts = trained(kind), lines(WORDS + UNSEEN, 80, 1)
    words = [Segmenter("words").cut(text) for text in texts]
    ids = [i for text in texts for i in tokenizer.encode(text)]
    entropy = math.log2(sum((n / len(ids)) ** 2.5 for n in Counter(ids).values())) / -1.5
    ordinary = set(range(tokenizer.vocab_size)) - set(tokenizer.model.special_ids)

    scores = score(tokenizer, Reference.from_texts(texts))

    assert scores.tokens == len(ids)
    assert scores.bytes_per_token == len("".join(texts).encode()) / len(ids)
    assert scores.tokens_per_word == len(ids) / sum(map(len, words))
    assert scores[4:6] == plain_agreement(tokenizer, texts, words)
    assert scores.unknown_rate == ids.count(tokenizer.unk_id) / len(ids)
    assert scores.byte_fallback_rate == sum("<0x" in tokenizer.id_to_token(i) for i in ids) / len(
        ids
    )
    assert scores.unknown_rate + scores.byte_fallback_rate > 0
    assert scores.renyi_efficiency == pytest.approx(entropy / math.log2(tokenizer.vocab_size))
    assert scores.unused_tokens == len(ordinary - set(ids))


@pytest.mark.parametrize("kind", ["bpe", "folded"])
def test_text_of_several_batches_scores_as_its_parts_do(kind):
    texts = lines(WORDS + UNSEEN, 80, 1)
    once, often = (score(trained(kind), Reference.from_texts(texts * n)) for n in (1, 400))
    assert often[2:] == pytest.approx(once[2:])


@pytest.mark.parametrize("kind", ["bpe", "unigram", "wordpiece"])
def test_the_same_model_scores_the_same_when_the_library_runs_it(kind, tmp_path):
    trained(kind).save(tmp_path)
    content = json.loads((tmp_path / "tokenizer.json").read_text())
    # One at a time, since the library gives a run of unknown characters a single span.
    reference = Reference.from_texts([f"龘{line}𠮷" for line in lines(WORDS, 80, 1) if line])
    theirs = score(LibraryTokenizer(content, kind, "asked"), reference)
    assert theirs == score(trained(kind), reference)._replace(unreachable_tokens=None)


def test_a_gold_file_gives_the_words(tmp_path):
    gold = tmp_path / "gold.txt"
    gold.write_bytes(
        "\ufeff北京大学  学生 。 \r\n\r\nthe other\u3000天气 很 好 12\r\nthe\r\n".encode()
    )
    texts = ["北京大学学生。", "the other天气很好12", "the"]
    words = [["北京大学", "学生", "。"], ["the", "other", "天气", "很", "好", "12"], ["the"]]
    reference, other = Reference.from_gold([gold]), Reference.from_texts(["天气"])

    assert reference.texts.to_arrow().to_pylist() == texts
    scores = score(trained("bpe"), other, reference)
    assert scores[4:6] == plain_agreement(trained("bpe"), texts, words)
    assert scores.tokens == len(trained("bpe").encode("天气"))


def test_characters_end_every_word_of_sighans_gold_file():
    path = corpus_file("reference/sighan2005/pku_test_gold.utf8")
    words = path.read_text("utf-8-sig").split()
    scores = score(trained("char"), Reference.from_gold([path]))
    assert scores[4:6] == (len(words) / len("".join(words)), 1)


def test_text_without_words_is_refused():
    for make in (Reference.from_texts, Reference.from_gold):
        with pytest.raises(TokmillError, match="no words"):
            make([" ", ""])


def replayed(symbols, merges):
    for left, right in merges:
        at = 0
        while at < len(symbols) - 1:
            if symbols[at : at + 2] == [left, right]:
                symbols[at : at + 2] = [left + right]
            at += 1
    return symbols


@pytest.mark.parametrize("byte_level", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_unreachable_tokens_are_those_that_their_own_symbols_miss(seed, byte_level):
    draw = random.Random(seed)
    start = [BYTE_LETTERS[byte] for byte in b"a\xe5\xa4"] if byte_level else ["a", "b", "</w>"]
    tokens = list(BYTE_LETTERS.values()) if byte_level else ["<unk>", *start]
    symbols, merges = {token: [token] for token in start}, []
    while len(merges) < 25:
        left, right = draw.choices(list(symbols), k=2)
        if left + right not in symbols and "</w>" not in left:
            symbols[left + right] = symbols[left] + symbols[right]
            tokens.append(left + right)
            merges.append((left, right))
    roles = {} if byte_level else {"unk_id": 0, "special_ids": [0], "word_end_id": 3}
    model = Model(
        algorithm="bpe",
        rules=Rules(name="pattern" if byte_level else "whitespace"),
        tokens=tokens,
        merges=[tuple(map(tokens.index, (a, b, a + b))) for a, b in merges],
        byte_level=byte_level,
        **roles,
    )
    missed = [tokens.index(t) for t, parts in symbols.items() if replayed(parts, merges) != [t]]

    assert missed and unreachable_ids(Tokenizer(model)) == missed


def test_a_piece_that_its_parts_beat_is_unreachable():
    model = trained("unigram").model
    piece = next(i for i, token in enumerate(model.tokens) if token == "天气")
    scores = [-1000.0 if i == piece else value for i, value in enumerate(model.scores)]
    spoilt = Tokenizer(model.model_copy(update={"scores": scores}))
    assert piece not in unreachable_ids(trained("unigram"))
    assert piece in unreachable_ids(spoilt)


def test_a_sample_is_bounded_and_ignores_chunking():
    texts = lines(WORDS, 500, 2)
    frame = with_draws(texts, hash_texts(texts), np.arange(len(texts)), 0)
    whole = sample([frame], 1000)
    assert whole.equals(sample((sample([part], 1000) for part in frame.iter_slices(70)), 1000))
    assert 998 <= cut_to(whole["text"], 1000).str.len_bytes().sum() <= 1000
    assert sorted(sample([frame], 10**6)["text"]) == sorted(texts)


def test_a_small_dataset_is_sampled_beside_one_huge_document():
    texts = ["天" * 9000, *(f"line {n}" for n in range(2000)), *(f"rare {n}" for n in range(30))]
    frame = with_draws(texts, hash_texts(texts), np.arange(len(texts)), 0)
    frame = frame.with_columns(dataset=frame["text"].str.head(1))
    found = sample_of_datasets([frame], 1200, 3)
    assert found.equals(sample_of_datasets(frame.iter_slices(300), 1200, 3))
    sizes = Counter(
        row["dataset"] for row in found.iter_rows(named=True) for _ in row["text"].encode()
    )
    assert len(sizes) == 3 and min(sizes.values()) >= 98 and sizes.total() <= 1200
    assert sorted(sample_of_datasets([frame], 10**6, 3)["text"]) == sorted(texts)


def test_each_script_has_a_passage_and_a_stray_symbol_has_none():
    held_out = ["The mill grinds π sacks of wheat a day."] * 200 + [
        "水车慢慢地转着，磨坊里满是麦香。"
    ]
    training = [
        "Ｗｉｄｅ",
        "Мельница мелет зерно.",
        "みずぐるまがマワッテいます",
        "โรงสีกำลังบดข้าวสาลี",
    ]
    held_out[1:200] = [line.replace("π", "ten") for line in held_out[1:200]]
    found = passages_by_script([Strings.from_texts(held_out), Strings.from_texts(training)])
    assert next(iter(found)) == "Latin" and set(found) == {
        "Latin",
        "Han",
        "Cyrillic",
        "Kana",
        "Thai",
    }
    for script, line in zip(
        ["Han", "Cyrillic", "Kana", "Thai"], held_out[-1:] + training[1:], strict=True
    ):
        assert found[script].startswith(line)
    assert passages_by_script([Strings.from_texts(["12 + 3"])]) == {"No letters": "12 + 3"}
