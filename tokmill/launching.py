"""Starting a flow with the least delay: the input is read while Prefect loads."""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from tokenizer_core.api.run import Run
from tokenizer_core.errors import TokmillError
from tokenizer_core.runs.preparing import prepare
from tokenizer_core.settings.run import Settings, Stage
from tokmill.flows.caller import CALLER, Caller
from tokmill.server.local import connect
from tokmill.tasks.watching import Watcher

_MOST_SHOWN = 200  # A server refuses parameters of many paths, and the flow does not need them.


@contextmanager
def prefect_server() -> Iterator[None]:
    """For a process of tokmill's own. Import flows only inside this block."""
    server = connect()
    from prefect import get_client

    gc.freeze()  # Modules live to the end, so no collection need look at them again.
    gc.enable()
    if server:
        server.wait()
    else:
        with get_client(sync_client=True) as client:
            try:
                client.hello()
            except Exception as error:
                cause = str(error).partition(" for url")[0]
                raise TokmillError(
                    f"cannot use the Prefect server at {client.api_url} ({cause}). Start it, "
                    "check its password, or unset PREFECT_API_URL to use tokmill's own."
                ) from None
    yield
    if server:
        server.release()


@contextmanager
def handed_over(settings: Settings, redo: Stage | None, watcher: Watcher) -> Iterator[None]:
    """Prepare the run, or refuse it, for the flow that is called in this block."""
    with closing(prepare(settings, redo)) as prepared:
        prepared.inputs.start_reading()
        token = CALLER.set(Caller(prepared, watcher))
        try:
            yield
        finally:
            CALLER.reset(token)


def launch(
    settings: Settings,
    redo: Stage | None,
    watcher: Watcher,
    server: Callable[[], AbstractContextManager[None]] = prefect_server,
) -> Run:
    with handed_over(settings, redo, watcher), server():
        from tokmill.flows.pipeline import pipeline, redo_stage

        shown = settings.model_copy(update={"inputs": settings.inputs[:_MOST_SHOWN]})
        return redo_stage(redo, shown) if redo else pipeline(shown)
