"""`tokmill.run`: the pipeline as a Python call."""

import os
import pickle
import signal
import subprocess
import sys
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Unpack

lazy from prefect.runtime import flow_run

from tokenizer_core.api.run import Run
from tokenizer_core.errors import TokmillNotice
from tokenizer_core.reporting.summary import remarks
from tokenizer_core.settings.config import anchored, read_config, settings_of
from tokenizer_core.settings.keywords import AnyPath, RunKeywords, shows_keywords
from tokenizer_core.settings.run import Settings
from tokmill.server.local import python_path
lazy from tokmill.launching import launch
lazy from tokmill.tasks.watching import Watcher

_SET_BY_POLARS = "_RJEM_MALLOC_CONF"  # As it is imported.


@shows_keywords(RunKeywords)
def run(
    inputs: AnyPath | Iterable[AnyPath] = (),
    out: AnyPath | None = None,
    *,
    config: AnyPath | None = None,
    **settings: Unpack[RunKeywords],
) -> Run:
    """Take files, folders and globs through segment, count, vocab, train and encode.

    The settings are those of `tokmill run`, and override any in the TOML file `config`. Inside a
    Prefect flow, the run is a subflow of it. Elsewhere it has a process of its own, so that this
    one's environment, logging and signals stay as they are.
    """
    paths = [inputs] if isinstance(inputs, str | PathLike) else list(inputs)
    named = dict(settings) | ({"inputs": paths} if paths else {}) | ({"out": out} if out else {})
    values = (read_config(Path(config)) if config else {}) | anchored(named, Path.cwd())
    checked = settings_of(values)
    finished = _as_subflow(checked) if _is_inside_flow() else _in_own_process(checked)
    for remark in remarks(finished.manifest):
        warnings.warn(remark, TokmillNotice, stacklevel=2)
    return finished


def _is_inside_flow() -> bool:
    if "prefect" not in sys.modules:
        return False
    return flow_run.id is not None


def _as_subflow(settings: Settings) -> Run:
    before = os.environ.get(_SET_BY_POLARS)
    try:
        return launch(settings, None, Watcher(), server=nullcontext)
    finally:
        if before is None:
            os.environ.pop(_SET_BY_POLARS, None)
        else:
            os.environ[_SET_BY_POLARS] = before


def _in_own_process(settings: Settings) -> Run:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "tokmill.cli.called"],
        env=os.environ | {"PYTHONPATH": python_path()},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Or a terminal's Ctrl-C would reach it twice.
    ) as child:
        assert child.stdin and child.stdout
        try:
            pickle.dump(settings, child.stdin)
            child.stdin.flush()
            answer = child.stdout.read()
        except BaseException:
            child.send_signal(signal.SIGINT)
            raise
        finally:
            child.wait()  # The output folder is free again only then.
    if not answer:
        raise ChildProcessError(f"the run's process ended with the code {child.returncode}.")
    outcome: Run | BaseException = pickle.loads(answer)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome
