"""`tokmill.run` and `tokmill.pipeline`, as scripts and other flows call them."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pipeline.conftest import eventually, lines_of, outputs, plain_environment
from tokenizer_core.files.locks import try_lock
from tokmill import Tokenizer, TokmillError, TokmillNotice, id_corpus, run

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")

CORPUS = Path("corpus")

SCRIPT = """
import asyncio, logging, os, signal, sys
import tokmill

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return dict(os.environ), os.getcwd(), handlers, logging.root.handlers[:], sys.path[:]

async def as_in_a_notebook():
    before = state()
    run = tokmill.run("corpus", out="out", vocab_size=300)
    assert state() == before and "prefect" not in sys.modules
    print(run.tokenizer.vocab_size)

asyncio.run(as_in_a_notebook())
"""


def test_a_call_gives_what_the_command_line_does(tokmill):
    with pytest.warns(TokmillNotice, match="too small"):
        done = run([CORPUS], out=Path("called"), lowercase=True, valid_fraction=0.2)
    tokmill.json("run", CORPUS, "--out", "typed", "--lowercase", "--valid-fraction", 0.2)
    assert outputs(Path("called")) == outputs(Path("typed"))
    assert done.folder == Path("called/latest").resolve()
    assert done.shards.vocab_size == done.tokenizer.vocab_size == done.manifest.model.size
    assert len(done.shards) + len(done.shards.valid) == len(lines_of(CORPUS))


@pytest.mark.usefixtures("tokmill")
def test_a_caller_with_its_own_tasks_and_flows_is_left_as_it_was():
    for name in "tasks.py", "flows/__init__.py":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("raise SystemExit('the wrong module')")
    Path("script.py").write_text(SCRIPT)
    assert (
        subprocess.check_output([sys.executable, "script.py"], env=plain_environment()) == b"300\n"
    )


@pytest.mark.usefixtures("tokmill")
def test_faults_are_raised_and_a_part_of_a_run_says_what_it_lacks():
    with pytest.raises(TokmillError, match="Did you mean 'vocab_size'"):
        run(CORPUS, out="out", vocab_sise=300)
    with pytest.raises(TokmillError, match="absent: no such file"):
        run("absent", out="out")
    with pytest.raises(TokmillError, match="no tokenizer, since the run ended after count"):
        run(CORPUS, out="out", until="count").tokenizer  # noqa: B018


@pytest.mark.usefixtures("tokmill")
@pytest.mark.parametrize("way", [signal.SIGINT, signal.SIGKILL])
def test_the_run_ends_with_its_caller(way):
    script = "import signal, tokmill; signal.signal(2, signal.default_int_handler)\n"
    script += "tokmill.run('corpus', out='out', chunk_size=50)"
    options = {"env": plain_environment(), "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **options) as caller:
        assert caller.stderr.readline().startswith(b"Dashboard")
        caller.send_signal(way)
        caller.stderr.read()
    eventually(lambda: try_lock(Path("out/.tokmill/lock"))).close()
    assert not Path("out/latest").exists()


@pytest.mark.usefixtures("tokmill")
def test_inside_a_flow_it_is_a_subflow():
    from prefect import flow, get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.runtime import flow_run

    from tokmill import pipeline

    @flow
    def mine():
        direct = pipeline({"inputs": ["corpus"], "out": "direct", "vocab_size": 300})
        return flow_run.id, run(CORPUS, out="out", vocab_size=300), direct

    parent, done, direct = mine()
    assert done.tokenizer.model == direct.tokenizer.model
    with get_client(sync_client=True) as client:
        children = FlowRunFilter(parent_flow_run_id={"any_": [parent]})
        found = eventually(
            lambda: len(runs := client.read_flow_runs(flow_run_filter=children)) == 2 and runs
        )
    assert {child.name for child in found} == {"corpus → direct", "corpus → out"}


@pytest.mark.parametrize(
    "settings",
    [
        {"vocab_size": 400, "added_tokens": "磨坊"},
        {"algorithm": "unigram", "segmenter": "raw", "vocab_size": 700},
        {"algorithm": "wordpiece", "lowercase": True},
        {"algorithm": "word", "min_freq": 2, "subsample": 0.01, "eos_token": "<eos>"},
    ],
)
def test_the_flow_and_the_calls_in_memory_agree(tokmill, settings):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    tokmill.json("run", CORPUS, "--out", "out", *(flag.removesuffix("=True") for flag in flags))
    assert Tokenizer.load("out").model == Tokenizer.train([CORPUS], **settings).model
    if "subsample" in settings:
        stored = outputs(Path("out"))["shards/*.parquet"]
        assert [row[-1] for row in stored] == id_corpus([CORPUS], **settings).to_lists()
