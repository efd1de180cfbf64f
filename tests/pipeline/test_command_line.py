import json
import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.pipeline.conftest import plain_environment, start
from tokenizer_core import Tokenizer
from tokmill import Settings
from tokmill.cli.commands import COMMANDS, cli

HEAVY = {"numba", "numpy", "polars", "prefect", "pyarrow", "rich"}
TEXT = "在纽约生活\n\n  two  spaces\tand a tab \n<|endoftext|> 🥟\x0c\u2028 \x1b[31m\n"


def imported_by(*arguments, given=""):
    """The heavy packages that a command loads, and what it prints."""
    environment = plain_environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
    process = start(*arguments, env=environment, stdin=subprocess.PIPE)
    out, err = process.communicate(given)
    assert process.returncode == 0, err
    return HEAVY & set(re.findall(r"\| +(\w+)", err)), out


@pytest.fixture
def model(tokmill):
    Tokenizer.train([Path("corpus")], vocab_size=400).save("model")
    Path("text.txt").write_text(TEXT, "utf-8")
    return "model"


def test_help_loads_nothing_heavy(tokmill):
    assert imported_by("--help")[0] == imported_by("run", "--help")[0] == set()
    for name in COMMANDS:
        assert cli.get_command(None, name).name == name
        assert tokmill(name, "--help").out.startswith(f"Usage: tokmill {name}")


def test_help_has_every_setting_once_and_the_common_ones_first(tokmill):
    text = tokmill("run", "--help").out
    titles = re.findall(r"^(\w[\w ]*):$", text, re.MULTILINE)
    assert titles[:3] == ["Options", "Common", "Reading"] and "Shards" in titles
    flags = re.findall(r"^  --([\w-]+)", text, re.MULTILINE)
    assert flags[:5] == ["config", "json", "out", "algorithm", "vocab-size"]
    settings = set(Settings.model_fields) - {"inputs", "datasets"}
    spelt = [name.replace("keep_fields", "keep_field").replace("_", "-") for name in settings]
    assert sorted(flags[2:]) == sorted(spelt)


def test_a_cached_run_loads_no_kernel(tokmill):
    tokmill.json("run", "corpus", "--out", "out")
    loaded, out = imported_by("run", "corpus", "--out", "out", "--json")
    assert not loaded & {"numba", "polars"}
    assert [stage["cached"] for stage in json.loads(out)["stages"].values()] == [2, 2, 1, 1, 2]


def test_encode_then_decode_gives_the_input_back_without_prefect(model):
    loaded, ids = imported_by("encode", model, given=TEXT)
    tokenizer = Tokenizer.load(model)
    expected = [tokenizer.encode(line) for line in TEXT.split("\n")[:-1]]
    assert [list(map(int, line.split())) for line in ids.splitlines()] == expected
    also_loaded, text = imported_by("decode", model, given=ids)
    assert text == TEXT and "prefect" not in loaded | also_loaded


def test_filters_give_a_line_for_each_line(tokmill, model):
    assert tokmill("segment", "text.txt").out.split("\n")[:3] == [
        "在 纽约 生活",
        "",
        "two spaces and a tab",
    ]
    lines = tokmill("segment", "text.txt", "--json", "--segmenter", "mixed").out.split("\n")[:-1]
    assert ["".join(json.loads(line)["words"]) for line in lines] == TEXT.split("\n")[:-1]
    lines = tokmill("encode", model, "text.txt", "--tokens").out.split("\n")
    assert json.loads(lines[0])["tokens"] == Tokenizer.load(model).tokenize("在纽约生活")
    Path("ids").write_text("1 2\n3 400\n")
    assert "ids:2: '400' is not an id" in tokmill.refused("decode", model, "ids")


def test_the_encode_filter_samples_by_its_seed(tokmill, model):
    drawn = ("encode", model, "corpus/en.txt", "--enable-sampling", "--alpha", 0.5, "--seed")
    first, again, other = (tokmill(*drawn, seed).out for seed in (1, 1, 2))
    assert first == again != other
    Path("ids").write_text(other)
    assert tokmill("decode", model, "ids").out == Path("corpus/en.txt").read_text()


def test_a_second_dictionary_is_refused_and_not_dropped(tokmill):
    outcome = tokmill("segment", "--user-dict", "a.dict", "--user-dict", "b.dict")
    assert outcome.code == 2 and "takes one path" in outcome.err


def test_no_command_loads_pandas(model):
    environment = plain_environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
    for command in ("run", "corpus", "--out", "out"), ("encode", model, "text.txt"):
        told = start(*command, env=environment).communicate()[1]
        assert "numba.core" in told and "pandas.core" not in told


def test_a_broken_pipe_ends_quietly(tokmill):
    Path("long.txt").write_text("many words on a line\n" * 50_000)
    process = start("segment", "long.txt")
    assert process.stdout.readline() == "many words on a line\n"
    process.stdout.close()
    assert process.stderr.read() == "" and process.wait() == 141


def test_bars_are_drawn_on_a_terminal_only(tokmill):
    assert "━" not in tokmill("run", "corpus", "--out", "piped").err
    screen, terminal = pty.openpty()
    environment = plain_environment() | {"TERM": "xterm", "PYTHONUTF8": "1"}
    process = start("run", "corpus", "--out", "out", "--json", stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while part := os.read(screen, 4096):
            shown += part
    os.close(screen)
    assert "━" in shown.decode() and "stages" in json.loads(process.communicate()[0])


def test_bad_settings_are_refused_before_a_server_starts(tokmill, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL")
    monkeypatch.setenv("TOKMILL_HOME", "home")
    run = ("run", "corpus", "--out", "out")
    for arguments, message in [
        (("run", "corpus"), "--out"),
        (("run", "--out", "out"), "no input"),
        (("run", "corpus", "--out", ""), "--out is empty"),
        (("run", "absent", "--out", "out"), "no such file"),
        (("run", os.fsdecode(b"\xd6\xd0.txt"), "--out", "out"), "name is not UTF-8"),
        ((*run, "--workers", "two"), "--workers 'two'"),
        ((*run, "--user-dict", "absent"), "absent: cannot be read"),
        ((*run, "--algorithm", "word", "--stop-words", "absent"), "absent: no such file"),
        ((*run, "--counts", "absent"), "no such file"),
        ((*run, "--tokenizer", "absent.json"), "no such file"),
        ((*run, "--tokenizer", "x", "--lowercase"), "--lowercase does not go with --tokenizer"),
        (("stage", "train", "--out", "out"), "no finished run"),
        (("serve", *run[1:], "--interval", "soon"), "--interval"),
    ]:
        assert message in tokmill.refused(*arguments)
    assert not Path("home").exists() and not Path("out").exists()
