"""Which files an export or a save writes, and which it leaves alone."""

import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.exports.helpers import (
    in_sentencepiece,
)
from tests.format_helpers import (
    export,
    train,
)
from tokenizer_core import Tokenizer, TokmillError
from tokmill.cli.commands import invoke


def test_a_path_with_the_format_s_ending_is_the_file(exported, tmp_path):
    ours = exported["bpe"][0]
    files = ours.export("hf", tmp_path / "mine.json") + ours.export("tiktoken", tmp_path / "v1.0")
    assert [path.relative_to(tmp_path).as_posix() for path in files] == [
        *["mine.json", "mine_config.json"],
        *["v1.0/tokenizer.tiktoken", "v1.0/tokenizer.tiktoken.json"],
    ]
    assert Tokenizer.load(tmp_path / "mine.json").eos_id == ours.eos_id
    with pytest.raises(TokmillError, match="cannot be written"):
        ours.export("hf", tmp_path / "mine.json" / "below")


def test_vocab_txt_leaves_a_saved_model_s_config_alone(exported, tmp_path):
    ours = exported["wordpiece"][0]
    ours.save(tmp_path)
    before = (tmp_path / "tokenizer_config.json").read_bytes()
    assert "not written" in export(ours, "bert", tmp_path)
    assert (tmp_path / "tokenizer_config.json").read_bytes() == before


def test_save_is_deterministic_and_clears_an_earlier_model(tmp_path):
    def files(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    first, second = tmp_path / "first", tmp_path / "second"
    train().save(first)
    Tokenizer.load(first).save(second)
    assert files(first) == files(second)
    assert set(files(first)) == {"tokmill.json", "tokenizer.json", "tokenizer_config.json"}
    train(segmenter="jieba").save(first)
    assert set(files(first)) == {"tokmill.json"}


def test_a_jieba_model_gives_the_same_ids_in_a_new_process_without_tokenizers(tmp_path):
    ours, text = train(segmenter="jieba"), "我们在北京学习中文。"
    ours.save(tmp_path / "jieba")
    train().export("hf", tmp_path / "hf")
    script = f"""if True:
        import sys
        from tokenizer_core import Tokenizer
        Tokenizer.load(sys.argv[1] + "/hf").save(sys.argv[1] + "/again")
        print(Tokenizer.load(sys.argv[1] + "/jieba").encode({text!a}), "tokenizers" in sys.modules)
    """
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=ROOT, text=True)
    assert printed == f"{ours.encode(text)} False\n"


def test_another_model_s_folder_is_left_alone(exported, tmp_path):
    exported["bpe"][0].save(tmp_path)
    exported["bpe"][0].export("hf", tmp_path)
    with pytest.raises(TokmillError, match="holds another model"):
        exported["word"][0].export("hf", tmp_path)


def test_the_command_lists_files_and_says_the_rest_apart(exported, tmp_path, capsys):
    ours, target = exported["unigram-raw"][0], tmp_path / "tokenizer.model"
    ours.save(tmp_path / "ours")
    command = ["export", str(tmp_path / "ours"), "--to", str(target), "--format"]
    assert invoke([*command, "sentencepiece"]) == 0
    printed = capsys.readouterr()
    assert printed.out == f"{target}\n"
    assert "U+2581" in printed.err
    assert in_sentencepiece(tmp_path).encode("in New York") == ours.encode("in New York")

    assert invoke([*command, "tiktoken"]) == 1
    assert capsys.readouterr().err.startswith("Error: cannot export to tiktoken: ")
