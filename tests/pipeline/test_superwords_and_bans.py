"""Superwords and banned strings in a run."""

from pathlib import Path

import pytest

from tests.conftest import sample_lines
from tokmill import Tokenizer, open_shards

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")


def model_in(out):
    return Path(out, "latest/model/tokmill.json").read_bytes()


@pytest.mark.parametrize("lines", [200, pytest.param(12_000, marks=pytest.mark.slow)])
def test_a_superword_model_is_the_same_however_the_work_is_divided(tokmill, lines):
    """The larger corpus is sampled, a chunk a task."""
    texts = [*sample_lines("en", lines), *sample_lines("zh", lines)]
    Path("text.txt").write_text("\n".join(texts), "utf-8")
    chosen = {"superword_share": 0.3, "vocab_size": 2000, "memory": 16, "document": "line"}
    flags = [
        part for key, value in chosen.items() for part in (f"--{key}".replace("_", "-"), value)
    ]
    tokmill.json("run", "text.txt", "--out", "whole", "--workers", 1, *flags)
    tokmill.json("run", "text.txt", "--out", "cut", "--chunk-size", 100 * lines, *flags)
    ours = Tokenizer.train([Path("text.txt")], workers=3, **chosen)
    assert model_in("whole") == model_in("cut") == ours.model.file_content()
    assert [ids.tolist() for ids in open_shards("cut")] == [ours.encode(t, eos=True) for t in texts]


@pytest.mark.slow
def test_superwords_follow_the_datasets_shares(tokmill):
    Path("a.txt").write_text("a b\n" * 90)
    Path("b.txt").write_text("c d\n" * 10)
    for share, token in (0.9, "a b"), (0.1, "c d"):
        Path("mix.toml").write_text(
            "superword_share = 1\nvocab_size = 259\n"
            f'[[datasets]]\nname = "a"\ninputs = ["a.txt"]\ntokenizer_share = {share}\n'
            '[[datasets]]\nname = "b"\ninputs = ["b.txt"]\n'
        )
        tokmill.json("run", "--config", "mix.toml", "--out", "out")
        assert Tokenizer.load("out").tokenize(token) == [token]


@pytest.mark.parametrize("algorithm", [pytest.param("bpe", marks=pytest.mark.slow), "word"])
def test_a_changed_list_makes_a_new_model_unless_the_model_is_kept(tokmill, algorithm):
    Path("text.txt").write_text("spam eggs\n" * 3)
    Path("conf").mkdir()
    Path("conf/run.toml").write_text(f'algorithm = "{algorithm}"\nban_tokens = "banned.txt"\n')
    run = "run", "text.txt", "--config", "conf/run.toml", "--out", "out"
    for banned, other in ("spam", "eggs"), ("eggs", "spam"):
        Path("conf/banned.txt").write_text(banned)
        tokmill.json(*run)
        tokens = "\n".join(Tokenizer.load("out").model.tokens)
        assert banned not in tokens and other in tokens
    Path("conf/banned.txt").write_text("ham")
    assert "--ban-tokens does not hold what it did" in tokmill(*run, "--keep-model").err
