"""A cache key covers the code that its work runs, and no more."""

import grimp
import pytest

from tokenizer_core.files.code import imported_by

STAGES = [f"tokmill.tasks.{name}" for name in ("segment", "count", "vocab", "train", "encode")]


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("tokmill", "tokenizer_core", cache_dir=None)


def test_no_import_is_missed(graph):
    for module in graph.modules:
        assert imported_by(module) >= graph.find_upstream_modules(module), module


@pytest.mark.parametrize("stage", STAGES)
def test_no_stage_depends_on_the_report_or_the_command_line(stage):
    above = ("tokenizer_core.reporting", "tokenizer_core.api", "tokmill.cli", "tokmill.flows")
    assert [name for name in imported_by(stage) if name.startswith(above)] == []


def test_segmenting_and_counting_depend_on_no_algorithm():
    found = imported_by(*STAGES[:2])
    assert "tokenizer_core.text.chinese" in found
    assert [name for name in found if name.startswith("tokenizer_core.algorithms")] == []
