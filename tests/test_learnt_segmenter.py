"""A segmenter that learns. Its gold here is jieba's cut of the sample text, with a house style."""

import json
import pickle
import re
from functools import cache
from itertools import accumulate, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import ROOT, corpus_file, sample_lines
from tests.strategies import any_text
from tests.test_words_rule import shapely_text
from tokenizer_core import Segmenter, Tokenizer, TokmillError, count_words
from tokenizer_core.errors import TokmillNotice
from tokenizer_core.text.learnt_weights import weights_as_text, weights_in

WORDS = Segmenter()
NAMES, PLACES = ["江 泽民", "毛 泽东", "周 恩来", "邓 小平"], ["北京 大学", "人民 日报", "纽约"]
GOLD = [
    f"{name} 在 {1950 + 7 * i + j}年 来到 了 {place} ， 见 了 New York 的 朋友 们 。"
    for i, name in enumerate(NAMES)
    for j, place in enumerate(PLACES)
]


@cache
def learnt():
    return Segmenter.train(GOLD)


def f1(gold, cuts):
    def spans(words):
        return set(pairwise(accumulate(map(len, words), initial=0)))

    right = sum(len(spans(a) & spans(b)) for a, b in zip(gold, cuts, strict=True))
    return 200 * right / sum(map(len, gold + cuts))


def score(segmenter, gold):
    return f1(gold, segmenter.cut_batch(list(map("".join, gold))).to_list())


def test_it_learns_the_gold_s_style_and_carries_it_over():
    assert learnt().cut("毛泽东在2024年来到了北京大学") == [
        "毛",
        "泽东",
        "在",
        "2024年",
        "来到",
        "了",
        "北京",
        "大学",
    ]
    assert learnt().cut("Plain text, 3.5% of it") == WORDS.cut("Plain text, 3.5% of it")
    scores = learnt().held_out
    assert (scores.lines, scores.learnt) == (1, 100)
    unseen = GOLD[9].split()
    text = re.sub("(?<![a-z]) | (?![A-Z])", "", GOLD[9])
    by_jieba = [word for word in Segmenter("jieba").cut(text) if word != " "]
    assert scores.jieba == pytest.approx(f1([unseen], [by_jieba]))


def test_one_line_is_enough_to_correct_it():
    one = Segmenter.train(["南京 市长 江大桥 来 了"])
    assert one.cut("南京市长江大桥来了") == ["南京", "市长", "江大桥", "来", "了"]
    assert one.held_out is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rule", "goal"), [("pku", 82, 95), ("msr", 82, 92.5), ("cityu", 82, 88)]
)
def test_f1_on_the_last_fifth_of_the_bakeoff_s_gold(name, rule, goal):
    text = corpus_file(f"reference/sighan2005/{name}_test_gold.utf8").read_text("utf-8-sig")
    lines = [line for line in text.splitlines() if line.strip()]
    seen = len(lines) * 4 // 5
    unseen = [line.split() for line in lines[seen:]]
    assert score(WORDS, unseen) >= rule
    assert score(Segmenter.train(lines[:seen]), unseen) >= goal


@given(st.lists(st.one_of(any_text, shapely_text), max_size=4))
def test_nothing_is_lost_but_whitespace(texts):
    cuts = learnt().cut_batch(texts).to_list()
    assert cuts == list(map(learnt().cut, texts))
    assert ["".join(cut) for cut in cuts] == ["".join(text.split()) for text in texts]


def test_any_weights_lose_nothing_and_keep_addresses_whole(tmp_path):
    weights = np.random.default_rng(0).choice([-960, 0, 960], (4098, 4, 4))
    rules = WORDS.rules.model_copy(update={"learnt": weights_as_text(weights)})
    texts = [
        *sample_lines("mixed", 300),
        "山" * 5000,
        "龘" * 5000,
        "a，" * 3000 + "山",
        "山 " * 3000,
    ]
    cuts = Segmenter.from_rules(rules).cut_batch([*texts, "见a@b.com和❤️"]).to_list()
    assert list(map("".join, cuts[:-1])) == ["".join(text.split()) for text in texts]
    assert "a@b.com" in "|".join(cuts[-1]) and "❤️" in "|".join(cuts[-1])


VARIANTS = {
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "wide spaces": lambda text: text.replace(" ", "\u3000"),
    "padding": lambda text: text.replace(" ", " \t").replace("\n", "  \n\n"),
    "tags": lambda text: re.sub(r"(\S+)", r"\1/nr", text),
    "tags in one line": lambda text: text.replace(GOLD[0], re.sub(r"(\S+)", r"\1/NN", GOLD[0])),
    "brackets": lambda text: re.sub(r"(\S+)", r"\1/n", text).replace(
        "北京/n 大学/n", "[北京/ns 大学/n]nt"
    ),
    "slashes": lambda text: text.replace(" ", "/ "),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_gold_file_trains_the_same_model_however_it_is_saved(variant, tmp_path):
    (tmp_path / "gold.txt").write_bytes(VARIANTS[variant]("\n".join(GOLD) + "\n").encode())
    assert Segmenter.train([tmp_path / "gold.txt"]).rules == learnt().rules


@pytest.mark.parametrize(
    ("gold", "reason"),
    [
        ([], "is empty"),
        (["\ufeff", " \u3000"], "is empty"),
        ([line.replace(" ", "") for line in GOLD], "not segmented"),
        (["我们在纽约生活 你们在北京大学读书"], "not segmented"),
        (["云计算", "蓝莓派"], "no line has two words"),
        (["only English here"], "no Chinese"),
        ("gold.txt", "could be a file's name or a text"),
    ],
)
def test_gold_that_can_teach_nothing_is_refused(gold, reason):
    with pytest.raises(TokmillError, match=reason):
        Segmenter.train(gold)


def test_an_uncut_line_is_left_out_and_named():
    with pytest.warns(TokmillNotice, match="Left out 1 gold line .*我们在纽约"):
        assert Segmenter.train([*GOLD, "我们在纽约生活，很好。"]).rules == learnt().rules


def test_user_words_win_and_are_saved(tmp_path):
    learnt().save(tmp_path / "a")
    segmenter = Segmenter.load(tmp_path / "a", ["北京大学", "东在"])
    segmenter.del_word("来到")
    expected = ["东在", "2024年", "来", "到", "了", "北京大学"]
    assert segmenter.cut("毛泽东在2024年来到了北京大学")[-6:] == expected
    segmenter.save(tmp_path / "a")
    for again in Segmenter.load(tmp_path / "a"), pickle.loads(pickle.dumps(segmenter)):
        assert again.rules == segmenter.rules


def test_a_word_model_stores_it(tmp_path):
    learnt().save(file := tmp_path / "learnt.json")
    texts = ["毛泽东在2024年"]
    assert "2024年" in count_words(texts, segmenter_model=file)["word"]
    Tokenizer.train(texts, algorithm="word", segmenter_model=file).save(tmp_path / "model")
    for options, reason in (
        ({}, "drops whitespace"),
        ({"segmenter": "jieba"}, "is for --segmenter words"),
        ({"algorithm": "char"}, "is for --segmenter words"),
        ({"algorithm": "word", "hmm": False}, "Leave out"),
    ):
        with pytest.raises(TokmillError, match=reason):
            Tokenizer.train(texts, segmenter_model=file, **options)
    file.unlink()
    assert Tokenizer.load(tmp_path / "model").tokenize(texts[0]) == ["毛", "泽东", "在", "2024年"]


def test_a_file_is_checked_when_it_is_read(tmp_path):
    learnt().save(file := tmp_path / "learnt.json")
    good = json.loads(whole := file.read_text())
    weights = weights_in(good["weights"])
    for content, reason in (
        (whole[:-9], "not a segmenter's file, or cut off"),
        ("[]", "not a segmenter's file"),
        (json.dumps(good | {"format_version": 2}), "Upgrade tokmill"),
        (json.dumps(good | {"weights": "A" + good["weights"][1:]}), "cannot be decoded"),
        (json.dumps(good | {"weights": weights_as_text(weights[1:])}), "wrong size"),
        (json.dumps(good | {"weights": weights_as_text(weights + 999)}), "out of range"),
        (json.dumps(good | {"user_words": [["", 1]]}), "damaged: user_words"),
    ):
        file.write_text(content)
        with pytest.raises(TokmillError, match=f"learnt.json: .*{reason}"):
            Segmenter.load(file)
    file.write_bytes(f"\ufeff{whole}\r\n".encode())
    assert Segmenter.load(file).rules == learnt().rules


def test_saving_replaces_no_other_file(tmp_path):
    (file := tmp_path / "gold.txt").write_text("mine")
    for path in file, tmp_path:
        with pytest.raises(TokmillError, match="is not a segmenter's file"):
            learnt().save(path)
    assert file.read_text() == "mine"
    with pytest.raises(TokmillError, match="has learnt nothing"):
        WORDS.save(tmp_path / "new")


def test_a_stored_file_means_what_it_did():
    """It was trained on GOLD. Other weights would mean that the features have changed."""
    stored = Segmenter.load(ROOT / "tests" / "stored" / "learnt" / "segmenter.json")
    assert stored.cut("周恩来在1999年见了朋友们") == [
        "周",
        "恩来",
        "在",
        "1999年",
        "见",
        "了",
        "朋友",
        "们",
    ]
    assert np.array_equal(weights_in(stored.rules.learnt), weights_in(learnt().rules.learnt))
