"""The pipeline: raw text through five stages to shards."""

from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated, Any

from prefect import flow
from prefect.runtime import flow_run
from pydantic import WithJsonSchema

from tokenizer_core.api.run import Run
from tokenizer_core.errors import TokmillError
from tokenizer_core.reporting.summary import remarks
from tokenizer_core.runs.preparing import prepare
from tokenizer_core.settings.run import STAGES, Settings, Stage
from tokmill.flows.caller import CALLER, Caller
from tokmill.flows.forms import form_of, named_in
from tokmill.flows.served import FLOW_OPTIONS, checked, name_given, serving, tell_outcome
from tokmill.flows.stages import run_stages
from tokmill.tasks.dashboard import Dashboard
from tokmill.tasks.watching import Watcher

Given = Settings | dict[str, Any]
Form = Annotated[Given, WithJsonSchema(form_of(Settings))]


def run_name() -> str:
    if name := name_given():
        return name
    parameters, caller = flow_run.parameters, CALLER.get()
    with suppress(TokmillError):  # The flow itself refuses bad settings.
        settings = caller.prepared.settings if caller else _settings_of(parameters["settings"])
        names = [*settings.inputs, *(dataset.name for dataset in settings.datasets)]
        first, *others = names or [str(settings.counts or settings.out)]
        more = f" and {len(others)} more" * bool(others)
        return f"{parameters.get('stage') or Path(first).name + more} → {settings.out.name}"
    return str(flow_run.name)


@flow(name="tokmill", flow_run_name=run_name, **FLOW_OPTIONS)
def pipeline(settings: Form) -> Run:
    """Segment, count, build the vocabulary, train and encode, reusing all that is cached."""
    return _run(settings, None)


@flow(name="tokmill-stage", flow_run_name=run_name, **FLOW_OPTIONS)
def redo_stage(stage: Stage, settings: Form) -> Run:
    """Compute one stage again, then whatever its new output changes."""
    if stage not in STAGES:
        raise TokmillError(f"there is no stage {stage!r}. Choose from {', '.join(STAGES)}.")
    return _run(settings, stage)


def _settings_of(given: Given) -> Settings:
    if served := serving():
        return checked(Settings, {"keep_model": True} | named_in(Settings, given, served.named))
    return checked(Settings, named_in(Settings, given))


def _run(given: Given, redo: Stage | None) -> Run:
    served = serving()
    with ExitStack() as stack:
        if not (caller := CALLER.get()):
            settings = _settings_of(given)
            prepared = prepare(settings, redo, wait=True, standing=bool(served))
            caller = Caller(settings, stack.enter_context(closing(prepared)), Watcher())
        dashboard = stack.enter_context(Dashboard(caller.prepared.store, caller.watcher))
        caller.run_id = dashboard.run_id
        caller.watcher.linked(dashboard.url)
        run = run_stages(caller.prepared, caller.watcher, dashboard)
        caller.result = Run(*run)
        dashboard.show_run(run)
    if served:
        served.free_old_runs(caller.prepared.store.out)
    tell_outcome(flow_run.name, "Completed", run.folder, *remarks(run.manifest))
    return caller.result
