"""A Python call takes ~ for the home folder, whether it reads or writes."""

from pathlib import Path

import pytest

from tokenizer_core.kernels.cache import cache_folder
from tokenizer_core.settings.config import anchored
from tokmill import Segmenter, Tokenizer, Vocab


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (home := tmp_path / "home").mkdir()
    cache_folder()  # It is settled before HOME moves, or every kernel would compile again.
    monkeypatch.setenv("HOME", str(home))
    yield home
    assert not Path("~").exists()


def test_a_tokenizer_is_saved_where_it_is_loaded_from(home):
    tokenizer = Tokenizer.train(["red fox"], algorithm="word", segmenter="whitespace")
    tokenizer.save("~/model")
    assert Tokenizer.load("~/model").model == tokenizer.model
    assert all(file.is_relative_to(home) for file in tokenizer.export("hf", "~/exported"))


@pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")
@pytest.mark.parametrize("kind", [str, Path])
def test_a_chat_template_is_found(home, kind):
    (home / "chat.jinja").write_text("{{ messages }}")
    Tokenizer.train(["red fox"], vocab_size=260, chat_template=kind("~/chat.jinja")).save("model")
    assert "{{ messages }}" in Path("model/tokenizer_config.json").read_text()


def test_a_name_that_only_starts_with_the_mark_is_a_file_like_any_other(home):
    Vocab(["a"]).save("~draft.parquet")
    assert Path("~draft.parquet").exists()
    assert anchored({"inputs": ["~draft.txt"]}, home) == {"inputs": [str(home / "~draft.txt")]}


def test_a_vocab_is_saved_where_it_is_loaded_from(home):
    Vocab(["a"]).save("~/vocab.parquet")
    assert (home / "vocab.parquet").exists()
    assert list(Vocab.load("~/vocab.parquet")) == ["<unk>", "a"]


def test_word_lists_and_learnt_segmenters_are_found(home):
    (home / "stop.txt").write_text("the\n")
    assert Segmenter("whitespace", stop_words="~/stop.txt").cut("the fox") == ["fox"]
    learnt = Segmenter.train(["我们 在 纽约 生活 。"])
    learnt.save("~/learnt.json")
    assert Segmenter.load("~/learnt.json").rules == learnt.rules
