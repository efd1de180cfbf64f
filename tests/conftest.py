import os
import random
from functools import cache
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import settings

os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

# No deadline: the first call of a kernel compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
CORPORA = Path(os.environ.get("TOKMILL_CORPORA", ROOT.parent / "shared" / "corpora"))


def corpus_file(name):
    """A file of the real corpora. The test is skipped where they are absent."""
    if not (CORPORA / name).exists():
        pytest.skip(f"needs {name}: set TOKMILL_CORPORA")
    return CORPORA / name


def corpus_text(name):
    with pa.input_stream(corpus_file(name)) as stream:
        return stream.read().decode("utf-8-sig")


@cache
def sample_lines(language, count, seed=0):
    """Lines drawn from all over zh, en or mixed, since each is ordered by source."""
    lines = corpus_text(f"{language}.txt.zst").split("\n")[:-1]
    return random.Random(seed).sample(lines, count)
