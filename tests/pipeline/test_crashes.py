import errno
import resource
import subprocess
import sys
from pathlib import Path
from threading import Event
from unittest.mock import patch

import pytest

from tests.conftest import ROOT
from tests.pipeline.conftest import eventually, outputs, plain_environment, run_id, start
from tokenizer_core.counting.merging import Totals
from tokenizer_core.runs.store import Store

CORPUS, OUT, LATEST = Path("corpus"), Path("out"), Path("out/latest")
RUN = ("run", CORPUS, "--out", OUT)


def flow_state(told):
    from prefect import get_client

    with get_client(sync_client=True) as client:
        return client.read_flow_run(run_id(told)).state


@pytest.mark.slow
def test_random_kills_end_in_the_same_outputs(tokmill):
    soak = [sys.executable, ROOT / "scripts/soak.py", CORPUS, "--kills", "3", "--chunk-size", "900"]
    done = subprocess.run(soak, env=plain_environment(), capture_output=True, text=True)
    assert done.stdout.count("the same outputs") == 3, done.stderr


def test_a_killed_run_leaves_latest_alone_and_its_chunks_are_reused(tokmill):
    tokmill.json(*RUN)
    latest, whole = LATEST.resolve(), outputs(OUT)
    results = OUT / ".tokmill/results"
    before = len(list(results.iterdir()))
    run = start(*RUN, "--chunk-size", 200)
    eventually(lambda: len(list(results.iterdir())) > before + 4)
    run.kill()
    told = run.communicate()[1]
    assert LATEST.resolve() == latest and outputs(OUT) == whole
    assert tokmill.json(*RUN, "--chunk-size", 200)["stages"]["segment"]["cached"] >= 3
    assert outputs(OUT) == whole
    assert flow_state(told).is_crashed()


def test_a_write_that_the_disk_refuses_is_one_message(tokmill):
    tokmill.json(*RUN, "--vocab-size", 300)
    latest = LATEST.resolve()
    run = start(*RUN, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)))
    told = run.communicate()[1]
    assert run.returncode == 1 and told.count("\n") == 2 and "File too large" in told
    assert LATEST.resolve() == latest and tokmill("verify", OUT).code == 0
    assert tokmill.computed(*RUN) == [0, 0, 0, 1, 2]


def test_a_passing_fault_is_retried_and_bad_input_is_not(tokmill, monkeypatch):
    from tokmill.tasks import segment

    reads, read_chunk = [], segment.read_chunk

    def flaky(chunk):
        reads.append(chunk.label)
        if len(reads) == 1:
            raise OSError(errno.ESTALE, "Stale file handle")
        return read_chunk(chunk)

    monkeypatch.setattr(segment, "read_chunk", flaky)
    tokmill.json("run", CORPUS / "en.txt", "--out", OUT)
    Path("bad.txt").write_bytes(b"\xff")
    told = tokmill("run", "bad.txt", "--out", OUT).err
    assert reads == ["en.txt", "en.txt", "bad.txt"]
    assert "bad.txt:1: not UTF-8" in flow_state(told).message


def test_work_that_outlives_its_run_is_never_stored_in_part(tmp_path):
    store = Store(tmp_path)
    store.lock().close()

    def work(folder):
        (folder / "first").write_text("1")
        store.lock().close()  # The next run starts.
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "second").write_text("2")
        return Totals(0, 0)

    with pytest.raises(FileNotFoundError):
        store.make("key", work)
    assert list(store.objects.iterdir()) == []


def test_a_run_stopped_while_it_updates_the_dashboard_sends_no_more(server, tmp_path, monkeypatch):
    from tokenizer_core.runs.store import Store
    from tokmill.tasks import dashboard
    from tokmill.tasks.watching import Watcher

    board, stopped, later = dashboard.Dashboard(Store(tmp_path), Watcher()), Event(), []
    monkeypatch.setattr(dashboard, "get_run_logger", lambda: later.append("logged"))

    def under_way():
        stopped.wait()
        raise RuntimeError("the client has been closed")

    board.send(under_way)
    board.send(later.append, "sent")
    with (
        patch.object(board._thread, "shutdown", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        board.__exit__()
    stopped.set()
    board._thread.shutdown()
    assert later == []
