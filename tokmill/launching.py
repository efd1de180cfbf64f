"""Starting a flow with the least delay: the input is read while Prefect loads."""

import gc
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from threading import Event, Thread
from typing import Any

from tokenizer_core.api.run import Run
from tokenizer_core.errors import TokmillError
from tokenizer_core.runs.preparing import prepare
from tokenizer_core.settings.base import SettingsGroup
from tokenizer_core.settings.run import Settings, Stage
from tokmill.flows.caller import CALLER, Caller
from tokmill.flows.forms import recorded
from tokmill.server.local import connect, keep_running
from tokmill.tasks.watching import Watcher

_YOUNG_OBJECTS = 100_000  # Imports are still to come, and a run makes few cycles.
_SWITCH_SECONDS = 0.0005  # A thread that is back from a kernel would wait 5 ms for Prefect's.
Tell = Callable[[str], None]


@contextmanager
def prefect_server(tell: Tell) -> Iterator[None]:
    """For a process of tokmill's own. Import flows only inside this block."""
    server = connect()
    from httpx import HTTPError
    from prefect import get_client
    from prefect.exceptions import PrefectException
    from prefect.settings import get_current_settings

    gc.freeze()  # Modules live to the end, so no collection need look at them again.
    gc.enable()
    gc.set_threshold(_YOUNG_OBJECTS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    logging.raiseExceptions = False  # Or Prefect prints each log that the server refused.
    done = Event()
    try:
        if server:
            server.wait(tell)
            Thread(target=keep_running, args=(tell, done), daemon=True).start()
        else:
            with get_client(sync_client=True) as client:
                client.hello()
        yield
    except (HTTPError, PrefectException) as error:
        cause = _cause_of(error)
        if server:
            raise TokmillError(
                f"tokmill's Prefect server failed ({cause}). {server.remedy}"
            ) from None
        raise TokmillError(
            f"cannot use the Prefect server at {get_current_settings().api.url} ({cause}). Start "
            "it, check its password, or unset PREFECT_API_URL to use tokmill's own."
        ) from None
    finally:
        done.set()
        if server:
            server.release()


def _cause_of(error: Exception) -> str:
    return str(error).partition(" for url")[0] or type(error).__name__


@contextmanager
def handed_over(
    settings: SettingsGroup, run: Settings, redo: Stage | None, watcher: Watcher
) -> Iterator[Caller]:
    """Prepare the run, or refuse it, for the flow that is called in this block."""
    with closing(prepare(run, redo)) as prepared:
        prepared.inputs.start_reading()
        token = CALLER.set(caller := Caller(settings, prepared, watcher))
        try:
            yield caller
        finally:
            CALLER.reset(token)


def result_of[T](flow: Callable[[dict[str, Any]], T], caller: Caller) -> T:
    """A flow that has published its outputs has succeeded, whatever the server then says."""
    from prefect.exceptions import ObjectNotFound

    from tokmill.tasks.unfinished import mark

    try:
        return flow(recorded(caller.settings))
    except BaseException as error:
        is_published, is_deleted = caller.result is not None, isinstance(error, ObjectNotFound)
        if caller.run_id:
            with suppress(OSError):
                mark(caller.prepared.store, caller.run_id, is_published)
        if is_published and isinstance(error, Exception):
            caller.watcher.noticed(
                "This run was deleted on the dashboard while it ran. It finished all the same."
                if is_deleted
                else f"The run finished, but the server did not record it ({_cause_of(error)})."
            )
            return caller.result
        # If the server could not record a failure, the failure is still what the user needs.
        cause = error.__context__ if isinstance(error, Exception) else None
        while cause and not isinstance(error, TokmillError):
            if isinstance(cause, TokmillError):
                raise cause from None
            cause = cause.__context__
        if is_deleted:
            raise TokmillError("this run was deleted on the dashboard. Run it again.") from None
        raise


def launch(
    settings: Settings,
    redo: Stage | None,
    watcher: Watcher,
    server: Callable[[Tell], AbstractContextManager[object]] = prefect_server,
) -> Run:
    with handed_over(settings, settings, redo, watcher) as caller, server(watcher.noticed):
        from tokmill.flows.pipeline import pipeline, redo_stage

        return result_of(partial(redo_stage, redo) if redo else pipeline, caller)
