"""A comparison's cached tasks, and what it shows in the dashboard."""

from prefect.artifacts import create_link_artifact, create_table_artifact

from tasks.dashboard import Dashboard
from tasks.stages import TASKS, _cached_task
from tokenizer_core.reporting.compare_page import PAGE, Comparison

TASKS["sample"] = _cached_task("sample", "Draw a bounded sample of the text to score on.")
TASKS["score"] = _cached_task("score", "Score one tokenizer on the sample.")


def show_comparison(dashboard: Dashboard, comparison: Comparison) -> None:
    dashboard.send(dashboard._show_progress, 100)
    dashboard.send(create_table_artifact, comparison.scores, "comparison", "Held-out scores")
    dashboard.send(create_link_artifact, (comparison.folder / PAGE).as_uri(), key="comparison-page")
