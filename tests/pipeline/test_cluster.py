import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.pipeline.conftest import eventually, outputs, plain_environment, start

SETTINGS = ("corpus", "--chunk-size", 300, "--valid-fraction", 0.2)


def dask(*arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--scheduler-file", "scheduler.json", "--dashboard-address", "127.0.0.1:0"]
    return subprocess.Popen(command, env=plain_environment(), stderr=subprocess.DEVNULL)


def test_a_cluster_that_loses_a_worker_gives_the_outputs_of_a_local_run(tokmill):
    from distributed import Client

    processes = [dask("scheduler", "--port", "0")]
    processes += [dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        tokmill.json("run", *SETTINGS, "--out", "local")
        with Client(scheduler_file="scheduler.json", set_as_default=False) as client:
            client.wait_for_workers(2, 60)
            pids = client.run(os.getpid)
            address = client.scheduler.address
            processes.append(start("run", *SETTINGS, "--out", "out", "--dask", address, "--json"))
            eventually(lambda: len(list(Path("out/.tokmill/results").glob("*"))) > 2)
            busy = eventually(lambda: [name for name, jobs in client.processing().items() if jobs])
            os.kill(pids[busy[0]], signal.SIGKILL)
            assert not Path("out/latest").exists()
            out, told = processes[-1].communicate(timeout=120)
            assert processes[-1].returncode == 0, told
            assert len(client.nthreads()) == 1
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert json.loads(out)["stages"]["encode"]["computed"] > 10
    assert outputs(Path("out")) == outputs(Path("local"))
