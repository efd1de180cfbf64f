"""Where a comparison's paths start from, and what it shows in the dashboard."""

import os
from pathlib import Path

from prefect.artifacts import create_link_artifact, create_table_artifact

from tasks.dashboard import Dashboard
from tasks.served import SERVED_FROM
from tokenizer_core.reporting.compare_page import PAGE, Comparison
from tokenizer_core.settings.comparing import CompareSettings
from tokenizer_core.settings.paths import anchored


def starting_folder() -> Path:
    """Where the user is: for a served run, the folder that `serve` was started in."""
    return Path(os.environ.get(SERVED_FROM) or Path.cwd())


def with_absolute_paths(settings: CompareSettings) -> CompareSettings:
    values = settings.model_dump(exclude_unset=True)
    return CompareSettings.checked(**anchored(values, starting_folder()))


def show_comparison(dashboard: Dashboard, comparison: Comparison) -> None:
    dashboard.send(dashboard.show_progress, 100)
    dashboard.send(create_table_artifact, comparison.scores, "comparison", "Held-out scores")
    dashboard.send(create_link_artifact, (comparison.folder / PAGE).as_uri(), key="comparison-page")
