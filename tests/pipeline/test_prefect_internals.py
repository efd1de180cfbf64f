"""Each use of what Prefect or Python does not promise. A release that changes one fails here."""

import subprocess
import sys
from uuid import uuid4

import pytest

from tests.pipeline.conftest import eventually, plain_environment

pytestmark = pytest.mark.usefixtures("server")


def test_a_result_record_is_a_file_named_for_its_key_that_we_can_read(tmp_path):
    from prefect import flow, task
    from prefect.results import ResultRecord

    @task(cache_key_fn=lambda *_: "key", result_serializer="json", result_storage=tmp_path)
    def greet():
        return "你好"

    def states():
        return [greet(return_state=True).name for _ in range(2)]

    assert flow(states)() == ["Completed", "Cached"]
    assert ResultRecord.deserialize((tmp_path / "key").read_bytes()).result == "你好"
    (tmp_path / "key").unlink()
    assert flow(states)() == ["Completed", "Cached"]


def test_a_task_runner_records_the_edges_that_it_is_given():
    from prefect import flow, get_client, task
    from prefect.client.schemas.filters import TaskRunFilter
    from prefect.client.schemas.objects import TaskRunResult
    from prefect.task_runners import ThreadPoolTaskRunner

    upstream = uuid4()

    @task
    def work(job):
        return job

    @flow
    def submit():
        with ThreadPoolTaskRunner() as runner:
            edges = {"job": {TaskRunResult(id=upstream)}}
            future = runner.submit(work, {"job": 1}, dependencies=edges)
            assert future.result() == 1
        return future.task_run_id

    wanted = TaskRunFilter(id={"any_": [submit()]})
    with get_client(sync_client=True) as client:
        [found] = eventually(lambda: client.read_task_runs(task_run_filter=wanted))
    assert [edge.id for edge in found.task_inputs["job"]] == [upstream]


def test_the_app_that_prefect_creates_has_the_api_the_dashboard_and_our_password(server):
    import httpx

    with httpx.Client(base_url=server.url, follow_redirects=True) as client:
        assert "<html" in client.get("/").text
        assert client.post("/api/flow_runs/count").status_code == 401
        known = tuple(server.password.split(":"))
        assert client.post("/api/flow_runs/count", auth=known).json() >= 0


def test_a_quick_exit_runs_the_exit_handlers_that_send_prefects_last_events():
    script = (
        "import atexit; from tokmill.cli.commands import own_process\n"
        "atexit.register(print, 'sent', flush=True); own_process(lambda: 3)"
    )
    environment = plain_environment()
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (done.returncode, done.stdout) == (3, b"sent\n")
