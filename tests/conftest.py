import os
import random
from functools import cache
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import settings

os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
# Mirrors of the hub advise a wait of years here, which overflows in the hub's HTTP client.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

# No deadline: the first call of a kernel compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
CORPORA = Path(os.environ.get("TOKMILL_CORPORA", SHARED / "corpora"))
_OUT_OF_REACH = "out of reach: "


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail tests that lack a tool")


def skip_out_of_reach(what):
    """The one skip that --no-skips allows: for data that no install can provide."""
    pytest.skip(_OUT_OF_REACH + what)


def _refuse_skip(report, config):
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if _OUT_OF_REACH not in reason:
            report.outcome, report.longrepr = "failed", f"--no-skips forbids this. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


def corpus_file(name):
    """A file of the real corpora. The test is skipped only where there are none at all."""
    if not (SHARED.exists() or "TOKMILL_CORPORA" in os.environ):
        skip_out_of_reach("the real corpora. Set TOKMILL_CORPORA to their folder.")
    assert (CORPORA / name).exists(), f"{CORPORA} lacks {name}"
    return CORPORA / name


def corpus_text(name):
    with pa.input_stream(corpus_file(name)) as stream:
        return stream.read().decode("utf-8-sig")


@cache
def _corpus_lines(language):
    return corpus_text(f"{language}.txt.zst").split("\n")[:-1]


@cache
def sample_lines(language, count, seed=0):
    """Lines drawn from all over zh, en or mixed, since each is ordered by source."""
    return random.Random(seed).sample(_corpus_lines(language), count)
