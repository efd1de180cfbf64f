"""Kill runs at random moments, and check that the next run always ends as an undisturbed one.

python scripts/soak.py CORPUS... [--kills 30] [--seed 0] [settings of `tokmill run`]
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tokenizer_core.files.digests import hash_file
from tokenizer_core.runs.manifest import read_manifest


def start(arguments: list[str], out: Path) -> subprocess.Popen[str]:
    """Returns once the flow has begun: until then nothing is written that a kill could harm."""
    command = [sys.executable, "-m", "tokmill", "run", *arguments, "--out", str(out)]
    run = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert run.stderr
    if not (line := run.stderr.readline()).startswith("Dashboard"):
        sys.exit(line + run.communicate()[1])
    return run


def finish(run: subprocess.Popen[str]) -> None:
    told = run.communicate()[1]
    if run.returncode:
        sys.exit(told)


def hashes(out: Path) -> dict[str, str]:
    """Of the files as they are on disk."""
    return {name: hash_file(out / "latest" / name) for name in read_manifest(out / "latest").files}


def soak(arguments: list[str], kills: int, seed: int, folder: Path) -> None:
    draws = random.Random(seed)
    run, began = start(arguments, folder / "calm"), time.monotonic()
    finish(run)
    seconds, expected = time.monotonic() - began, hashes(folder / "calm")
    done = 0
    while done < kills:
        with tempfile.TemporaryDirectory(dir=folder) as name:
            out, delay = Path(name), draws.uniform(0, seconds)
            way = signal.SIGINT if done % 3 == 2 else signal.SIGKILL
            run = start(arguments, out)
            time.sleep(delay)
            run.send_signal(way)
            told = run.communicate()[1]
            if "Traceback" in told:
                sys.exit(f"{way.name} after {delay:.2f} s gave a traceback:\n{told}")
            if (out / "latest").is_symlink() and hashes(out) != expected:
                sys.exit(f"{way.name} after {delay:.2f} s left `latest` damaged")
            if not run.returncode:  # Too late: it had finished.
                seconds = delay
                continue
            finish(start(arguments, out))
            if hashes(out) != expected:
                sys.exit(f"{way.name} after {delay:.2f} s changed the outputs")
            done += 1
            print(f"{done}: {way.name} after {delay:.2f} s, then the same outputs", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    # A shell starts a background job with SIGINT ignored, and the runs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    options, rest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        soak(rest, options.kills, options.seed, Path(scratch))
