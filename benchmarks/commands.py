"""Whole `tokmill` processes, against a Prefect server of their own."""

import json
import shutil
import sys
from contextlib import contextmanager

from benchmarks.harness import WORK, process

OUT = WORK / "out"


def tokmill(*arguments, **options):
    state = {"TOKMILL_HOME": str(WORK / "server"), "PREFECT_API_URL": ""}
    return process(sys.executable, "-m", "tokmill", *arguments, **state | options)


def run(*arguments, fresh=True, **options):
    """A run's measure, and its seconds by stage."""
    if fresh:
        shutil.rmtree(OUT, ignore_errors=True)
    measure = tokmill("run", *arguments, "--out", OUT, "--json", **options)
    stages = json.loads(measure.output)["stages"]
    return measure, {name: stage["seconds"] for name, stage in stages.items()}


@contextmanager
def server_up():
    tokmill("dashboard")
    try:
        yield
    finally:
        tokmill("dashboard", "--stop")
        shutil.rmtree(OUT, ignore_errors=True)
