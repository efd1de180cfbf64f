"""A run in a process of its own, which stops partway until a test lets it go on."""

import subprocess
from pathlib import Path

from tests.pipeline.conftest import COMMAND, eventually, plain_environment, run_id

# The command line, with each encoding task held back until there is a file named `go`.
HELD = """
import time
from pathlib import Path
from tokenizer_core.runs.store import Store
from tokmill.__main__ import main

make = Store.make

def held(store, key, work):
    if work.func.__module__.endswith("encode"):
        Path("held").touch()
        while not Path("go").exists():
            time.sleep(0.05)
    return make(store, key, work)

Store.make = held
main()
"""


def held_run(*arguments, env=None):
    """The process, and its run's id."""
    for name in "held", "go":
        Path(name).unlink(missing_ok=True)
    process = subprocess.Popen(
        [*COMMAND[:2], "-c", HELD, *arguments],
        env=env or plain_environment(),
        stderr=subprocess.PIPE,
        text=True,
    )
    eventually(lambda: Path("held").exists() or process.poll() is not None)
    return process, next(run_id(line) for line in process.stderr if "Dashboard: " in line)


def released(process):
    Path("go").touch()
    told = process.stderr.read()
    assert "Traceback" not in told and "Error: " not in told, told
    return process.wait(), told
