"""`tokmill serve` and `tokmill dashboard`."""

import os
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from tokenizer_core.errors import TokmillError, plural
from tokenizer_core.settings.config import settings_of
from tokmill.cli.options import GroupedHelp, config_flag, given, setting_flags
from tokmill.cli.terminal import say, tell
from tokmill.server.local import LocalServer, python_path, state_folder, stop_server
lazy from tokenizer_core.runs.preparing import prepare
lazy from tokmill.launching import prefect_server

KEPT_RUNS = 7
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@click.command(cls=GroupedHelp)
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@config_flag
@click.option("--cron", metavar="EXPR", help="When to run, in local time, such as '0 2 * * *'.")
@click.option("--interval", metavar="TIME", help="How often to run, such as 90s, 30m, 6h or 1d.")
@click.option(
    "--keep-runs",
    type=click.IntRange(0),
    default=KEPT_RUNS,
    metavar="N",
    help=f"Finished runs to keep in the output folder; 0 for all. Default: {KEPT_RUNS}.",
)
@setting_flags()
def serve(
    config: Path | None, cron: str | None, interval: str | None, keep_runs: int, **flags: Any
) -> None:
    """Run on a schedule, and whenever the dashboard asks, until interrupted.

    Once the output folder has a model, it is kept, and only new text is encoded.
    """
    if cron and interval:
        raise TokmillError("give --cron or --interval, not both.")
    period = _period(interval)
    settings = settings_of({"keep_model": True} | given(flags, config))
    with prefect_server(tell):
        from tokmill.flows.deployments import serve_deployments, served_values
        from tokmill.flows.schedules import schedule_of
        from tokmill.flows.served import Serving

        schedule = schedule_of(cron, period)
        prepare(settings, standing=True).close()  # What would fail every night is refused now.
        named = [name for name in served_values(settings) if name not in ("out", "keep_model")]
        Serving(str(Path.cwd()), str(settings.out), named, keep_runs).export()
        _leave_working_folder()
        if keep_runs:
            tell(f"Keeping the newest {plural(keep_runs, 'run')}; --keep-runs changes that.")
        serve_deployments(settings, schedule, state_folder(), tell)


def _leave_working_folder() -> None:
    """A served run imports from its working folder first, where a user's modules would win."""
    os.environ.update(PYTHONPATH=python_path(), TOKMILL_HOME=str(state_folder().parent))
    os.chdir(state_folder())


def _period(interval: str | None) -> timedelta | None:
    if interval is None:
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,5}) *([smhd]?)", interval)):
        raise TokmillError(f"--interval {interval!r}: give a time such as 90s, 30m, 6h or 1d.")
    return timedelta(seconds=int(match[1]) * _SECONDS[match[2]])


@click.command()
@click.option("--stop", is_flag=True, help="Stop tokmill's own server.")
def dashboard(stop: bool) -> None:
    """Start tokmill's own Prefect server, and show its address and password."""
    if stop:
        say("The server has stopped." if stop_server() else "The server was not running.")
    elif url := os.environ.get("PREFECT_API_URL"):
        say(f"PREFECT_API_URL is set, so runs go to your own server: {url}")
    else:
        server = LocalServer()
        server.wait(tell)
        say(f"Dashboard: {server.url}\nPassword:  {server.password}")
        tell("It stops when it has been idle for a while, or with `tokmill dashboard --stop`.")
