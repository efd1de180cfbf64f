import json
import shutil
from pathlib import Path

from tests.conftest import ROOT
from tests.test_learnt_segmenter import GOLD
from tokenizer_core import Tokenizer, open_shards
from tokenizer_core.text import dictionary

TEXT = "毛泽东在2024年"


def test_a_learnt_segmenter_from_its_gold_to_a_run(tokmill):
    Path("gold.txt").write_text("\n".join(GOLD), "gbk")
    Path("text.txt").write_text(TEXT, "utf-8")
    train = "train-segmenter", "gold.txt", "--encoding", "gbk", "--to"
    assert "not a segmenter's file" in tokmill.refused(*train, "gold.txt")
    assert "F1 on 1 held-out line: learnt 100.0, words " in tokmill(*train, "learnt.json").out
    model = "--segmenter-model", "learnt.json"
    assert tokmill("segment", "text.txt", *model).out == "毛 泽东 在 2024年\n"
    run = "run", "text.txt", "--out", "out", "--algorithm", "word"
    assert tokmill.computed(*run, *model)[0] == 1
    assert Tokenizer.load("out").tokenize(TEXT) == ["毛", "泽东", "在", "2024年"]
    shutil.copy("learnt.json", "moved.json")
    assert not any(tokmill.computed(*run, "--segmenter-model", "moved.json")[:4])

    Path("gold.txt").write_text("毛泽东在 2024 年 来 了", "gbk")
    assert json.loads(tokmill(*train, "moved.json", "--json").out)["held_out"] is None
    assert "--segmenter-model does not hold what it did" in tokmill.refused(*run, "--keep-model")
    assert tokmill.computed(*run, "--segmenter-model", "moved.json")[0] == 1
    assert Tokenizer.load("out").tokenize(TEXT) == ["毛泽东在", "2024", "年"]


def test_a_kept_model_goes_on_with_the_first_words_rule(tokmill, monkeypatch):
    shutil.copy(ROOT / "tests" / "stored" / "1" / "text.txt", "a.txt")
    with monkeypatch.context() as as_released:
        as_released.setattr(dictionary, "WORDS_REVISION", 1)
        tokmill.json("run", "a.txt", "--out", "out", "--algorithm", "word")
    Path("b.txt").write_text("the wheat,150,150 the.The\n")
    assert not tokmill.json("run", "a.txt", "b.txt", "--out", "out", "--keep-model")["ids_changed"]
    shards, kept = open_shards("out"), Tokenizer.load("out")
    assert shards[len(shards) - 1].tolist() == kept.encode("the wheat , 150 , 150 the . The")
