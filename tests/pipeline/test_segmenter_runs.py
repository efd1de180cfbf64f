import json
import shutil
from pathlib import Path

from tests.conftest import ROOT
from tests.test_learnt_segmenter import GOLD
from tokenizer_core import Tokenizer, open_shards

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


def test_a_word_model_kept_from_0_2_0_goes_on_with_its_own_rule(tokmill):
    shutil.copytree(ROOT / "tests/stored/1/word_out", "out", symlinks=True)
    shutil.copy(ROOT / "tests/stored/1/text.txt", ".")
    Path("new.txt").write_text("150,150 the.com\n")
    run = "run", "text.txt", "new.txt", "--out", "out", "--keep-model"
    assert not tokmill.json(*run)["ids_changed"]
    shards, expected = open_shards("out"), Tokenizer.load("out").encode("150 , 150 the . com")
    assert expected in [shards[i].tolist() for i in range(len(shards))]
