"""The step after a run is whole: copying it to object storage."""

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, State
from prefect.utilities.annotations import quote

from tokenizer_core.errors import plural
from tokenizer_core.runs import uploading
from tokenizer_core.runs.history import RunOnDisk


def upload(run: RunOnDisk, url: str) -> None:
    """Call inside a flow. Only the server knows what it has, so this is never cached."""
    _upload(quote(run), url)  # type: ignore[call-overload]


@task(
    name="upload",
    description="Copy the finished run to object storage, the manifest last.",
    task_run_name="upload to {url}",
    cache_policy=NO_CACHE,
    persist_result=False,
)
def _upload(run: RunOnDisk, url: str) -> State:
    folder, sent, had = uploading.upload(run, url)
    return Completed(message=f"Sent {plural(sent, 'file')} to {folder}, which had {had:,} already.")
