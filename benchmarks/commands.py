"""Whole `tokmill` processes, against a Prefect server of their own."""

import json
import shutil
import sys
from contextlib import contextmanager
from datetime import UTC, datetime

from benchmarks.harness import WORK, process

OUT = WORK / "out"


def tokmill(*arguments, **options):
    state = {"TOKMILL_HOME": str(WORK / "server"), "PREFECT_API_URL": ""}
    return process(sys.executable, "-m", "tokmill", *arguments, **state | options)


def run(*arguments, fresh=True, **options):
    """A run's measure, and its seconds before, in and after each stage."""
    if fresh:
        shutil.rmtree(OUT, ignore_errors=True)
    measure = tokmill("run", *arguments, "--out", OUT, "--json", **options)
    ended, manifest = datetime.now(UTC), json.loads((OUT / "latest/manifest.json").read_bytes())
    stages = {
        name: stage["seconds"] for name, stage in json.loads(measure.output)["stages"].items()
    }
    finish = (ended - datetime.fromisoformat(manifest["created"])).total_seconds()
    return measure, {
        "start": measure.seconds - sum(stages.values()) - finish,
        **stages,
        "finish": finish,
    }


def parts_of(stages):
    return ", ".join(f"{name} {seconds:.1f}" for name, seconds in stages.items() if seconds >= 0.05)


@contextmanager
def server_up():
    tokmill("dashboard")
    try:
        yield
    finally:
        tokmill("dashboard", "--stop")
        shutil.rmtree(OUT, ignore_errors=True)
