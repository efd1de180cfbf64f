"""Runs on Dask: across hosts with a worker killed, and the CPU time that one process must spend.

The hosts are network namespaces, so that part needs root and iproute2.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks.commands import OUT, server_up
from benchmarks.commands import run as run_flow
from benchmarks.documents import documents, gigabytes
from benchmarks.harness import WORK, print_row
from benchmarks.runs import MEGATRON, given

HEAD, HOSTS = "10.77.0.1", [f"tokmill-{os.getpid()}-{number}" for number in range(3)]
SCHEDULER = f"tcp://{HEAD}:8786"
VARIABLES = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_HOME": str(WORK / "prefect"),
    "PREFECT_API_URL": f"http://{HEAD}:4200/api",
    "PREFECT_API_AUTH_STRING": "admin:benchmark",
    "PREFECT_SERVER_API_AUTH_STRING": "admin:benchmark",
}
_ALONE = ("rank", "vocab", "train")
_HELLO = "from prefect import get_client; get_client(sync_client=True).hello()"
_TASK_SECONDS = """
import json
from prefect import get_client
from prefect.client.schemas.filters import TaskRunFilter
named = TaskRunFilter(name={"any_": json.loads(input())})
runs = get_client(sync_client=True).read_task_runs(task_run_filter=named, sort="END_TIME_DESC")
print(json.dumps({run.name.split()[0]: run.total_run_time.total_seconds() for run in runs[::-1]}))
"""


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def python_on(host, *arguments, **options):
    command = ["ip", "netns", "exec", host, sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | VARIABLES, text=True, **options)


def end(process):
    process.kill()
    process.wait()


@contextmanager
def cluster():
    """A head with Prefect and the scheduler, and two workers, with no route to anything else."""
    head, *others = HOSTS
    with ExitStack() as stack:

        def start(host, command):
            quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            stack.callback(end, process := python_on(host, "-m", *command.split(), **quiet))
            return process

        stack.callback(shutil.rmtree, WORK / "prefect", ignore_errors=True)
        for host in HOSTS:
            ip(f"netns add {host}")
            stack.callback(ip, f"netns delete {host}")
            ip(f"-n {host} link set lo up")
        ip(f"-n {head} link add switch up type bridge")
        ip(f"-n {head} address add {HEAD}/24 dev switch")
        for number, host in enumerate(others, 2):
            ip(f"-n {head} link add port{number} up master switch type veth peer wire netns {host}")
            ip(f"-n {host} address add 10.77.0.{number}/24 dev wire")
            ip(f"-n {host} link set wire up")
        server = start(head, f"prefect server start --host {HEAD}")
        scheduler = start(head, f"dask scheduler --host {HEAD} --no-dashboard")
        worker = f"dask worker {SCHEDULER} --nthreads 1 --no-nanny --no-dashboard"
        workers = [start(host, worker) for host in others]
        while python_on(head, "-c", _HELLO, stderr=subprocess.DEVNULL).wait():
            assert server.poll() is None, "the Prefect server did not start"
        yield server, scheduler, workers


def start_run(*arguments):
    shutil.rmtree(OUT, ignore_errors=True)
    run = "-m", "tokmill", "run", *arguments, "--out", OUT, "--dask", SCHEDULER
    return python_on(HOSTS[0], *run, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def files_made():
    return json.loads(Path(OUT, "latest/manifest.json").read_bytes())["files"]


def with_a_worker_killed():
    print_row("Three hosts, one worker killed", "Files", "The same as one machine's", header=True)
    shards = *MEGATRON, "--shuffle", "--valid-fraction", 0.01
    for name, model in ("en", "gpt2"), ("zh", None):
        run = documents(name, 300), *shards, *given(model)
        with server_up():
            run_flow(*run)
            expected = files_made()
        with cluster() as (*_, workers):
            running = start_run(*run)
            while len(list(OUT.glob(".tokmill/results/*"))) < 4 and running.poll() is None:
                time.sleep(0.02)
            assert running.poll() is None, "the run ended before a worker could be killed"
            workers[0].kill()
            assert running.wait() == 0
        assert files_made() == expected
        print_row(f"{name}, {model or 'trained'}", len(expected), "yes")


def cpu_seconds(process):
    family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
    return sum(sum(member.cpu_times()[:2]) for member in family)


def in_one_process(only):
    print_row(
        *("CPU seconds", "All", "The run's own process", "Ranking and vocab", "Share"),
        *("Prefect's server", "Dask's scheduler", "Training"),
        header=True,
    )
    with cluster() as (server, scheduler, workers):
        for name, model, count in (
            (name, model, count)
            for name, model in (("en", "gpt2"), ("en", None), ("zh", None))
            for count in (1, 10)
            if re.search(only, f"serial {name} {model or 'train'} {count} GB")
        ):
            services, paths = [server, scheduler, *workers], gigabytes(name, count)
            before = list(map(cpu_seconds, services))
            _, status, usage = os.wait4(start_run(*paths, *MEGATRON, *given(model)).pid, 0)
            assert status == 0
            spent = [cpu_seconds(one) - was for one, was in zip(services, before, strict=True)]
            alone = dict.fromkeys(_ALONE, 0) if model else seconds_alone()
            own, tables = usage.ru_utime + usage.ru_stime, alone["rank"] + alone["vocab"]
            total = own + sum(spent)
            print_row(
                f"{name}, {model or 'trained'}, {count} GB",
                *(f"{seconds:.1f}" for seconds in (total, own, tables)),
                f"{(own + tables) / total:.1%}",
                *(f"{seconds:.1f}" for seconds in (*spent[:2], alone["train"])),
            )
    shutil.rmtree(OUT, ignore_errors=True)


def seconds_alone():
    """Of the newest run's single tasks, on the wall clock."""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    names = json.dumps(["rank all words", "vocab table", "train bpe"])
    return json.loads(python_on(HOSTS[0], "-c", _TASK_SECONDS, **pipes).communicate(names)[0])


def run(options):
    if re.search(options.only, "hosts"):
        with_a_worker_killed()
        print()
    in_one_process(options.only)
