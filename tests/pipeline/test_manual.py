import shlex
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from tests.conftest import ROOT
from tests.format_helpers import hub_file
from tests.pipeline.conftest import COMMAND, plain_environment
from tests.pipeline.test_docs import PAGES, blocks

HUB_NAME = "openai-community/gpt2"
# These need a server or a cluster that stays up, and have tests of their own.
ELSEWHERE = ("tokmill serve", "--dask", "s3://")
HEAVY = ("README.md", "adapting.md")  # They download weights.


def commands_of(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    ours = (line for line in lines if line.startswith("tokmill ") or "| tokmill " in line)
    return [line for line in ours if not any(part in line for part in ELSEWHERE)]


def lay_out_named_files(page):
    shutil.copytree(ROOT / "data", "data")
    for folder in "chinese", "news", "books":
        shutil.copytree("corpus", folder)
    subprocess.run(["gzip", "books/en.txt"], check=True)
    for name in "story.txt", "news.txt":
        shutil.copy("data/en.txt", name)
    Path("stop.txt").write_text("the\n的\n", encoding="utf-8")
    for name in "words.toml", "mix.toml":
        Path(name).write_text("".join(blocks(page, "toml")), encoding="utf-8")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(p, marks=[pytest.mark.slow] * (p.name in HEAVY))
        for p in PAGES
        if commands_of(p)
    ],
    ids=lambda page: page.name,
)
def test_the_shell_examples_run(page, tokmill):
    lay_out_named_files(page)
    assert tokmill("run", "data", "--out", "out").code == 0
    for line in commands_of(page):
        if HUB_NAME in line:
            hub_file(HUB_NAME)
        if "|" in line:
            piped = ["bash", "-eo", "pipefail", "-c", line.replace("tokmill", shlex.join(COMMAND))]
            assert subprocess.check_output(piped, env=plain_environment())
        else:
            outcome = tokmill(*shlex.split(line, comments=True)[1:])
            assert outcome.code == 0, (line, outcome.err)


def test_the_stored_tables_have_a_version(tokmill):
    assert tokmill("run", "corpus", "--out", "out").code == 0
    run = Path("out/latest")
    tables = [*run.glob("*.parquet"), *run.glob("segmented/*")]
    assert len(tables) == 5
    for table in tables:
        assert pl.read_parquet_metadata(table)["tokmill.format_version"] == (
            "1" if table.stem in ("vocab", "audit") else "2"
        )
