"""The pipeline: raw text through five stages to shards."""

import os
from contextlib import closing

from prefect import flow
from prefect.runtime import flow_run

from tokenizer_core.api.run import Run
from tokenizer_core.runs.preparing import prepare
from tokenizer_core.settings.run import Settings, Stage
from tokmill.flows.caller import CALLER, Caller
from tokmill.flows.served import OUTCOME_HOOKS, SERVED_FROM, as_served
from tokmill.flows.stages import run_stages
from tokmill.tasks.dashboard import Dashboard
from tokmill.tasks.watching import Watcher


def run_name() -> str:
    parameters = flow_run.parameters
    settings = Settings.model_validate(parameters["settings"])
    first, *others = settings.inputs or [settings.counts or settings.out]
    what = parameters.get("stage") or first.name + f" and {len(others)} more" * bool(others)
    return f"{what} → {settings.out.name}"


@flow(name="tokmill", flow_run_name=run_name, persist_result=False, **OUTCOME_HOOKS)
def pipeline(settings: Settings) -> Run:
    """Segment, count, build the vocabulary, train and encode, reusing all that is cached."""
    return _run(settings, None)


@flow(name="tokmill-stage", flow_run_name=run_name, persist_result=False, **OUTCOME_HOOKS)
def redo_stage(stage: Stage, settings: Settings) -> Run:
    """Compute one stage again, then whatever its new output changes."""
    return _run(settings, stage)


def _run(settings: Settings, redo: Stage | None) -> Run:
    prepared, watcher = CALLER.get() or Caller(
        prepare(
            as_served(settings, keep_model=True),
            redo,
            wait=True,
            standing=SERVED_FROM in os.environ,
        ),
        Watcher(),
    )
    with closing(prepared), Dashboard(prepared.store) as dashboard:
        watcher.linked(dashboard.url)
        run = run_stages(prepared, watcher, dashboard)
        dashboard.show_run(run)
    return Run(*run)
