"""Installs the peers apart from the project, and measures one process at a time."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
WORK = HERE / ".work"
MOST_TOUCHED = 1_500_000_000
PEERS_PYTHON = "python3.14"  # gigabpe and tokie have no build for 3.15.
PEERS = {
    "current": [
        *("gigabpe==0.1.0", "gigatoken==0.10.0", "jieba==0.42.1", "nanotoken==0.1.0"),
        *("rjieba==0.2.2", "sentencepiece==0.2.3", "tokenizers==1.0.1"),
        "tokie==0.1.4",  # Later ones take one text a call.
        *("snaptokens==0.2.6", "rensa>=0.5,<0.6", "pyarrow>=27"),
    ],
    "old": ["tokenizers==0.23.3"],  # The last that trains.
    "pkuseg": ["spacy-pkuseg==1.0.2", "cython", "wheel"],  # The others read pkuseg's setup.py.
}
# A small parent, since a child's peak memory starts from that of the process that forked it.
_WATCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Measure(NamedTuple):
    seconds: float
    megabytes: float
    output: str = ""
    produced: int = 0


@cache
def python_of(peers):
    folder = HERE / ".peers" / peers
    python, installed = folder / "bin" / "python", folder / "installed.json"
    if not installed.exists() or json.loads(installed.read_text()) != PEERS[peers]:
        print(f"Installing {', '.join(PEERS[peers])}", file=sys.stderr)
        subprocess.run([PEERS_PYTHON, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[peers]], check=True)
        installed.write_text(json.dumps(PEERS[peers]))
    return python


def megabytes(max_rss):
    return max_rss / 1e6 * (1 if sys.platform == "darwin" else 1024)


def touch_memory(size=MOST_TOUCHED):
    """A virtual machine hands idle memory back to its host, and the next touch of it then costs
    2 ms a megabyte. So before any tool is timed, another process touches some and frees it.
    """
    subprocess.run([sys.executable, "-S", "-c", f"b'1' * {min(size, MOST_TOUCHED)}"], check=True)


def process(*command, touching=True, stdout=subprocess.PIPE, **variables):
    """The whole process's time, and the peak memory of its largest member."""
    if touching:
        touch_memory()
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _WATCHER, figures.name, *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            cwd=HERE.parent,
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables},  # As when installed.
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr[-2000:]}")
        seconds, peak = figures.read().split()
    return Measure(float(seconds), megabytes(int(peak)), done.stdout or "")


def job(peers, name, text, model="", **options):
    """The time of the job's work alone. `peers` is None for one of ours."""
    python, module = (python_of(peers), "peers") if peers else (sys.executable, "ours")
    command = python, "-m", "benchmarks.jobs", module, name, text, model, json.dumps(options)
    whole = process(*command, touching=False)
    return whole._replace(**json.loads(whole.output.splitlines()[-1]))


def best_of(repeats, measure):
    """The fastest run. Repeating stops once ten seconds are spent."""
    start, runs = time.monotonic(), []
    while len(runs) < repeats and time.monotonic() - start < 10:
        runs.append(measure())
    return min(runs)


def print_row(*cells, header=False):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|---" * len(cells) + "|", flush=True)
