import re
import shlex
import shutil

import polars as pl

from tests.conftest import ROOT
from tests.test_docs import PAGES, blocks


def sample_commands():
    """The manual's runs that need nothing but data/, in the order of its pages."""
    lines = (line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines())
    found = (re.search(r"tokmill ((run data|run --config data|stage) ?.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


def test_the_manuals_commands_run_and_what_they_store_has_a_version(tokmill, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    commands = [command for command in sample_commands() if "--dask" not in command]
    assert len(commands) > 3
    for command in commands:
        assert tokmill(*command).code == 0, command
    run = tmp_path / "out" / "latest"
    for table in *run.glob("*.parquet"), *run.glob("segmented/*"):
        assert pl.read_parquet_metadata(table)["tokmill.format_version"] == "1"
