"""Extending and shrinking in a run, and how a folder goes on from there."""

from pathlib import Path

import polars as pl
import pytest

from tests.format_helpers import library, library_ids
from tests.pipeline.conftest import lines_of
from tests.published import published
from tokmill import Tokenizer, open_shards

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")

RUN, MODEL = ("run", "corpus", "--out", "out"), Path("out/latest/model")
BOTH = ("--shrink", "base", "--vocab-size", 400, "--add-tokens", 30)


@pytest.fixture
def base(tokmill):
    model = Tokenizer.train([Path("corpus/en.txt")], vocab_size=500)
    model.save("base")
    return model


def test_a_run_gives_the_python_call_s_model_with_its_old_ids(tokmill, base):
    Path("t.jinja").write_text("{{ messages }}")
    assert "400 tokens, shrunk" in tokmill(*RUN, *BOTH, "--chat-template", "t.jinja").out
    ours = Tokenizer.load("out")
    chosen = {"vocab_size": 400, "add_tokens": 30, "chat_template": "t.jinja"}
    assert ours.model == Tokenizer.train([Path("corpus")], shrink=base, **chosen).model
    expected = [ours.encode(text, eos=True) for _, _, text in lines_of(Path("corpus"))]
    assert [ids.tolist() for ids in open_shards("out")] == expected

    table = pl.read_parquet(MODEL / "old_ids.parquet")
    assert (table.columns, table["id"].to_list()) == (["id", "old_ids"], list(range(400)))
    assert base.decode_batch(table["old_ids"]).equals(ours.decode_batch([[i] for i in range(400)]))
    assert len(pl.read_parquet(MODEL / "new_tokens.parquet")) == 30

    Path("t.jinja").write_text("{{ messages[0] }}")
    assert tokmill.computed(*RUN, *BOTH, "--chat-template", "t.jinja")[:4] == [0, 0, 0, 1]


def test_a_shrunk_model_is_kept_and_can_be_made_again(tokmill, base):
    Path("t.jinja").write_text("{{ messages }}")
    keep, chat = (*RUN, "--keep-model"), ("--chat-template", "t.jinja")
    tokmill.json(*keep, *BOTH, *chat)
    model = Tokenizer.load("out").model
    assert tokmill.computed(*keep, *BOTH, *chat) == [0] * 5
    assert "kept model has no --pad-token" in tokmill.refused(*keep, "--pad-token", "<fill>")
    assert "--chat-template is not" in tokmill.refused(*keep, "--chat-template", "chatml")
    assert tokmill.computed(*keep) == [0] * 5
    assert tokmill.computed("stage", "encode", "--out", "out")[3] == 0
    assert tokmill.computed("stage", "train", "--out", "out")[3] == 1
    assert Tokenizer.load("out").model == model

    tokmill.json("stage", "train", "--out", "out", "--vocab-size", 380)
    assert Tokenizer.load("out").vocab_size == 380
    again = (*keep, "--shrink", "out/latest", "--vocab-size", 350)
    tokmill.json(*again)
    assert tokmill.computed(*again) == [0] * 5
    assert Tokenizer.load("out").model.companions.files == model.companions.files


def test_only_training_text_decides_what_stays(tokmill):
    """Each word has one token, and there is room for one of them."""
    Tokenizer.train(["ab", "cd"] * 2, segmenter="pattern").save("base")
    Path("many.txt").write_text("cd\n" * 9)
    Path("few.txt").write_text("ab\n")

    def kept(*flags):
        tokmill.json("run", *flags, "--out", "out", "--shrink", "base", "--vocab-size", 258)
        return Tokenizer.load("out").model.tokens[-1]

    assert kept("many.txt", "few.txt") == "cd"
    datasets = [("many", 0.1), ("few", 0.9)]
    Path("shares.toml").write_text(
        "".join(
            f'[[datasets]]\nname = "{name}"\ninputs = ["{name}.txt"]\ntokenizer_share = {share}\n'
            for name, share in datasets
        )
    )
    assert kept("--config", "shares.toml") == "ab"
    # This share holds out the commoner word, and not the other.
    assert kept("many.txt", "few.txt", "--valid-fraction", 0.45) == "ab"
    assert [ids.tolist() for ids in open_shards("out")] == [[257, 0]]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["llama2", "t5", "qwen3", "bert"])
def test_the_shards_have_the_ids_that_the_library_gives(tokmill, name):
    Path("corpus/odd.txt").write_text(" Ａ１  cafe\u0301 <think> 青禾村\n青禾村 x\n", "utf-8")
    flags = ["--shrink", published(name), "--vocab-size", 20_000, "--added-tokens", "青禾村"]
    flags += ["--add-tokens", 200] * (name != "bert")
    texts = [text for _, _, text in lines_of(Path("corpus"))]
    for given in flags, []:
        tokmill.json(*RUN, "--keep-model", *given)
        expected = library_ids(library(MODEL / "tokenizer.json"), texts)
        assert [ids.tolist()[:-1] for ids in open_shards("out")] == expected


def test_a_kept_extension_is_made_again_unless_a_size_is_asked_for(tokmill, base):
    tokmill.json(*RUN, "--extend", "base", "--add-tokens", 9, "--pad-token", "<fill>")
    model, model_size = Tokenizer.load("out").model, base.vocab_size + 10
    for flags, size in ([], model_size), (["--vocab-size", 300], 300):
        tokmill.json(*RUN, "--keep-model")
        assert Tokenizer.load("out").model == model
        tokmill.json("stage", "train", "--out", "out", *flags)
        assert Tokenizer.load("out").vocab_size == size
