"""Which files an export or a save writes, and which it leaves alone."""

import resource
import subprocess
import sys
from functools import partial

import pytest
import tokenizers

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
    first, second = tmp_path / "first", tmp_path / "second"
    train().save(first)
    Tokenizer.load(first).save(second)
    assert contents(first) == contents(second)
    assert set(contents(first)) == {"tokmill.json", "tokenizer.json", "tokenizer_config.json"}
    train(segmenter="jieba").save(first)
    assert set(contents(first)) == {"tokmill.json"}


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


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def writers(exported, tmp_path_factory):
    """Each way to write a model into a folder, with a different model for each."""
    path = tmp_path_factory.mktemp("library") / "tokenizer.json"
    tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "a": 1}, "?")).save(str(path))
    return {
        "save": exported["bpe"][0].save,
        "save alone": train(segmenter="jieba").save,
        "library": Tokenizer.load(path).save,
        "hf": partial(export, exported["word"][0], "hf"),
        "bert": partial(export, exported["wordpiece"][0], "bert"),
        "sentencepiece": partial(export, exported["unigram-raw"][0], "sentencepiece"),
    }


WAYS = ["save", "save alone", "library", "hf", "bert", "sentencepiece"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "name", ["tokenizer.json", "tokenizer_config.json", "vocab.txt", "tokenizer.model"]
)
def test_a_file_of_another_s_is_never_lost(writers, tmp_path, way, name):
    (tmp_path / name).write_bytes(b"{}")
    try:
        writers[way](tmp_path)
    except TokmillError as error:
        assert name in str(error) and contents(tmp_path) == {name: b"{}"}
    else:
        assert name != "tokenizer.json" and contents(tmp_path)[name] == b"{}"


@pytest.mark.parametrize("way", ["save", "library", "hf"])
def test_a_file_of_ours_that_was_edited_is_not_ours(writers, tmp_path, way):
    writers[way](tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"chat_template": "mine"}')
    before = contents(tmp_path)
    with pytest.raises(TokmillError, match="no record"):
        train(vocab_size=260).save(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("first", WAYS)
def test_a_folder_never_holds_two_models(writers, tmp_path, first):
    for second in WAYS:
        alone, both = tmp_path / "alone" / second, tmp_path / "both" / second
        writers[second](alone)
        writers[first](both)
        if first.startswith("save") and second in ("hf", "bert", "sentencepiece"):
            before = contents(both)
            with pytest.raises(TokmillError, match="holds another model"):
                writers[second](both)
            assert contents(both) == before
        else:
            writers[second](both)
            assert contents(both) == contents(alone)


@pytest.mark.parametrize("way", WAYS)
def test_a_full_disk_changes_nothing(writers, tmp_path, way):
    export(train(vocab_size=260), "hf", tmp_path)
    if way not in ("hf", "bert", "sentencepiece"):
        train(vocab_size=260).save(tmp_path)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.raises(TokmillError, match="cannot be written"):
            writers[way](tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before
