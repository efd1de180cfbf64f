"""The pipeline: raw text through five stages to shards."""

from contextlib import closing

from prefect import flow
from prefect.runtime import flow_run
from prefect.utilities.annotations import quote

from flows import steps
from tasks.dashboard import Dashboard
from tasks.running import Runner, running
from tasks.served import OUTCOME_HOOKS, as_served
from tasks.watching import CALLER, Caller, Watcher
from tokenizer_core.settings.run import Settings, Stage
from tokenizer_core.stages.plan import Plan
from tokenizer_core.stages.results import Results


def run_name() -> str:
    parameters = flow_run.parameters
    settings = Settings.model_validate(parameters["settings"])
    first, *others = settings.inputs or [settings.counts or settings.out]
    what = parameters.get("stage") or first.name + f" and {len(others)} more" * bool(others)
    return f"{what} → {settings.out.name}"


@flow(name="tokmill", flow_run_name=run_name, persist_result=False, **OUTCOME_HOOKS)
def pipeline(settings: Settings) -> quote:
    """Segment, count, build the vocabulary, train and encode, reusing all that is cached."""
    return _run(settings, None)


@flow(name="tokmill-stage", flow_run_name=run_name, persist_result=False, **OUTCOME_HOOKS)
def redo_stage(stage: Stage, settings: Settings) -> quote:
    """Compute one stage again, then whatever its new output changes."""
    return _run(settings, stage)


def _run(settings: Settings, redo: Stage | None) -> quote:
    plan, watcher = CALLER.get() or Caller(Plan(as_served(settings), redo, wait=True), Watcher())
    with closing(plan), Dashboard(plan.store) as dashboard:
        watcher.linked(dashboard.url)
        results = Results(plan)
        with running(plan, watcher, dashboard) as runner:
            _run_stages(runner, results, dashboard)
        run = results.publish(runner.tallies, runner.used)
        dashboard.show_run(run)
    return quote(run)  # Or Prefect would search the whole manifest for futures.


def _run_stages(runner: Runner, results: Results, dashboard: Dashboard) -> None:
    settings = runner.plan.settings
    chunks = steps.segment(runner, runner.plan.rules)
    results.add_segmented(chunks)
    if not settings.reaches("count"):
        return
    frequencies = steps.count(runner, chunks)
    results.add_frequencies(frequencies)
    dashboard.show_words(frequencies)
    if not settings.reaches("vocab"):
        return
    table = steps.vocab(runner, frequencies, settings)
    results.add_vocab(table)
    if not settings.reaches("train"):
        return
    model = steps.train(runner, table, chunks, settings)
    results.add_model(model)
    if settings.reaches("encode"):
        results.add_shards(*steps.encode(runner, chunks, model))
