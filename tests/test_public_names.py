"""What `import tokmill` gives, to programs and to people."""

import doctest
import inspect
import subprocess
import sys
from importlib import import_module

import pytest

import tokenizer_core
import tokmill
from tests.conftest import ROOT
from tokenizer_core.settings.keywords import RunKeywords
from tokmill import Segmenter, Settings, Tokenizer, count_words, id_corpus


def test_the_core_names_come_without_prefect():
    names = ", ".join([*tokenizer_core.__all__, "run", "Run", "Settings"])
    script = f"import sys; from tokmill import {names}; sys.exit('prefect' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
    for name in tokenizer_core.__all__:
        assert getattr(tokmill, name) is getattr(tokenizer_core, name) and name in dir(tokmill)


def test_every_setting_is_a_typed_keyword():
    assert {*RunKeywords.__annotations__, "inputs", "out"} == set(Settings.model_fields)


@pytest.mark.parametrize(
    ("call", "keyword", "default"),
    [
        (tokmill.run, "shard_format", "parquet"),
        (Tokenizer.train, "keep_share", 0.75),
        (Tokenizer.encode, "allow_special", False),
        (Tokenizer.encode_batch, "alpha", 0.1),
        (Segmenter, "hmm", True),
        (count_words, "encoding", "utf-8"),
        (id_corpus, "algorithm", "word"),
    ],
)
def test_help_shows_each_keyword_with_its_type(call, keyword, default):
    parameters = inspect.signature(call).parameters
    assert parameters[keyword].default == default
    assert parameters[keyword].annotation is not inspect.Parameter.empty
    assert all(one.kind != one.VAR_KEYWORD for one in parameters.values())


@pytest.mark.filterwarnings("ignore:The corpus is too small")
@pytest.mark.parametrize("name", ["bpe", "wordpiece", "unigram", "words"])
def test_each_algorithms_worked_example_is_true(name):
    module = import_module(f"tokenizer_core.algorithms.{name}")
    failed, tried = doctest.testmod(module, extraglobs={"Tokenizer": Tokenizer})
    assert tried and not failed
