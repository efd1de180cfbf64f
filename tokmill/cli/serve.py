"""`tokmill serve` and `tokmill dashboard`."""

import os
import re
from datetime import datetime, timedelta
from pathlib import Path
from threading import Thread
from typing import Any

import click

from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.config import settings_of
from tokmill.cli.options import GroupedHelp, config_flag, given, setting_flags
from tokmill.cli.terminal import say, tell
from tokmill.server.local import LocalServer, keep_running, python_path, state_folder, stop_server

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@click.command(cls=GroupedHelp)
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@config_flag
@click.option("--cron", metavar="EXPR", help="When to run, in local time, such as '0 2 * * *'.")
@click.option("--interval", metavar="TIME", help="How often to run, such as 90s, 30m, 6h or 1d.")
@setting_flags()
def serve(config: Path | None, cron: str | None, interval: str | None, **flags: Any) -> None:
    """Run on a schedule, and whenever the dashboard asks, until interrupted.

    Once the output folder has a model, it is kept, and only new text is encoded.
    """
    from tokenizer_core.runs.preparing import prepare
    from tokmill.launching import prefect_server

    if cron and interval:
        raise TokmillError("give --cron or --interval, not both.")
    _check_cron(cron)
    period = _period(interval)
    settings = settings_of({"keep_model": True} | given(flags, config))
    prepare(settings, standing=True).close()  # What would fail every night is refused now.
    own_server = not os.environ.get("PREFECT_API_URL")
    with prefect_server():
        from tokmill.flows.deployments import serve_deployments

        if own_server:
            Thread(target=keep_running, args=(tell,), daemon=True).start()
        _leave_working_folder()
        serve_deployments(settings, cron, period, state_folder(), tell)


def _leave_working_folder() -> None:
    """A served run imports from its working folder first, where a user's modules would win."""
    from tokmill.flows.served import SERVED_FROM

    os.environ.update({SERVED_FROM: str(Path.cwd()), "PYTHONPATH": python_path()})
    os.environ["TOKMILL_HOME"] = str(state_folder().parent)
    os.chdir(state_folder())


def _check_cron(cron: str | None) -> None:
    from cronsim import CronSim, CronSimError

    try:
        if cron is not None:
            CronSim(cron, datetime.now())
    except CronSimError as error:
        raise TokmillError(
            f"--cron {cron!r}: {error}. Give minute, hour, day, month and weekday: '0 2 * * *'."
        ) from None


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
        server.wait()
        say(f"Dashboard: {server.url}\nPassword:  {server.password}")
        tell("It stops when it has been idle for a while, or with `tokmill dashboard --stop`.")
