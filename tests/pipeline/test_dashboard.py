"""The dashboard as a person uses it: in a browser, through its real forms and links."""

import json
import re
from base64 import b64encode
from datetime import date, timedelta
from http.client import HTTPConnection
from pathlib import Path
from threading import Event, Thread

import pytest
from playwright.sync_api import expect

from tests.pipeline.browsing import Form, forwarded, logged_in, opened
from tests.pipeline.conftest import Serving, eventually, final_state, run_id, tasks_of
from tokmill.server.local import HOST


def latest(out="out"):
    return json.loads(Path(out, "latest/manifest.json").read_bytes())


def fetch(server, path, **headers):
    connection = HTTPConnection(HOST, server.port)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def test_a_finished_run_shows_its_summary_and_its_pages_open_through_a_forwarded_port(
    tokmill, server, client
):
    Path("corpus/tags.txt").write_text("<b>bold</b> <unk> " * 99)
    Path("corpus/[a](b) \x1b[31m.pdf").touch()
    settings = ("corpus", "--out", "out", "--segmenter", "whitespace")
    tokmill.json("run", *settings, "--until", "segment")
    run = run_id(tokmill("run", *settings).err)
    comparing = ("compare", *settings, "--valid-fraction", 0.3, "--vocab-size")
    compared = run_id(tokmill(*comparing, "300").err)
    folder = Path("out/latest").resolve()

    def finished_tasks():  # They reach the server as events, in no fixed order.
        tasks = tasks_of(client, run)
        states = [task.state_name for task in tasks.values()]
        return len(tasks) == 15 and set(states) <= {"Cached", "Completed"} and tasks

    tasks = eventually(finished_tasks)
    assert tasks["segment zh.txt"].state_name == "Cached"
    assert tasks["encode zh.txt"].state_name == "Completed"
    upstream = {edge.id for edge in tasks["encode zh.txt"].task_inputs["job"]}
    assert upstream == {tasks["segment zh.txt"].id, tasks["train bpe"].id}

    with (
        forwarded(server.port) as port,
        logged_in(address := f"http://localhost:{port}", server.password) as page,
    ):

        def open_artifact(run, key):
            page.goto(f"{address}/runs/flow-run/{run}?tab=Artifacts")
            page.get_by_role("heading", name=key, exact=True).click()

        page.goto(f"{address}/runs/flow-run/{run}")
        for text in (
            "corpus → out",
            f"Outputs: {folder}",
            "40 documents in 3 files",
            "[a](b) ‹U+001B›[31m.pdf",
        ):
            expect(page.get_by_text(text).first).to_be_visible()
        with page.expect_popup() as popup:
            page.get_by_role("link", name=f"{address}/reports/").click()
        report = popup.value
        expect(report.get_by_role("heading", name="tokmill run")).to_be_visible()
        assert report.evaluate("window.origin") == "null"  # So it cannot read the dashboard's data.
        path = report.url.removeprefix(address)
        report.close()

        page.get_by_role("tab", name="Task Runs").click()
        expect(page.get_by_text("encode zh.txt").first).to_be_visible()
        open_artifact(run, "top-words")
        for word in "<b>bold</b>", "<unk>":
            expect(page.get_by_text(word, exact=True).first).to_be_visible()
        open_artifact(run, "report")
        page.get_by_role("link", name="Open the report").click()
        expect(page.get_by_role("heading", name="tokmill run")).to_be_visible()

        open_artifact(compared, "comparison")
        expect(page.get_by_role("table").get_by_text("Boundary precision")).to_be_visible()
        assert not re.search(r"\d{5}|_", page.get_by_role("table").inner_text())
        open_artifact(compared, "comparison-page")
        page.get_by_role("link", name="Open the report").click()
        expect(page.get_by_role("heading", name="tokmill compare")).to_be_visible()
        comparison_path = page.url.removeprefix(address)

    login = {"Authorization": "Basic " + b64encode(server.password.encode()).decode()}
    assert fetch(server, path, **login).read() == (folder / "report.html").read_bytes()
    assert fetch(server, path).status == fetch(server, path, Authorization="Basic").status == 401
    assert fetch(server, "/api/admin/version").getheader("set-cookie") is None
    for other in "/reports/../password", "/reports/..", "/reports/" + "0" * 32:
        assert fetch(server, other, **login).status == 404
    tokmill.json(*comparing, "310")
    assert b"a later comparison" in fetch(server, comparison_path, **login).read()


def test_forms_name_only_what_they_show_and_the_schedule_survives_them(tokmill, server, client):
    from prefect.client.schemas.filters import ArtifactFilter

    def completes(run):
        state = final_state(client, run)
        assert state.is_completed(), state.message
        return latest()

    for name in "tasks.py", "flows/__init__.py":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("raise SystemExit('the wrong module')")
    Path("corpus/spaces.txt").write_text("河 " * 99)
    Path("n.toml").write_text('inputs = ["corpus"]\nout = "out"\nvocab_size = 600\nshuffle = true')
    tokmill.json("run", "--config", "n.toml", "--algorithm", "unigram")
    day = date.today() + timedelta(3)
    serve = "--config", "n.toml", "--cron", f"0 2 {day.day} {day.month} *", "--keep-runs", 1

    with (
        Serving(*serve, TZ="CST-8") as serving,
        logged_in(server.url, server.password, timezone_id="Asia/Shanghai") as page,
    ):
        quick = Form(page, serving.url(), "Quick run").submit()
        model = completes(quick)["model"]
        assert (model["algorithm"], model["kept"]) == ("unigram", True)
        (words,) = client.read_artifacts(
            artifact_filter=ArtifactFilter(
                key={"any_": ["top-words"]}, flow_run_id={"any_": [quick]}
            )
        )
        assert json.loads(words.data)[0]["word"].startswith("␣")

        form = Form(page, serving.url("tokmill-compare"))
        expect(form.field("Vocab Sizes").locator("input")).to_have_value("600")
        assert (form.field("Algorithms").count(), form.field("Algorithm").count()) == (1, 0)

        form = Form(page, serving.url("tokmill-stage"))
        labels = page.locator("form label").all_inner_texts()
        assert labels[3:6] == ["Inputs (Optional)", "Out", "Algorithm (Optional)"]
        assert page.locator("form").bounding_box()["height"] < 3300
        page.get_by_label("Run Name").fill("a larger model")
        form.choose("stage", "train")
        form.type("Vocab Size", 450)
        form.choose("Algorithm", "bpe")  # The default, but not the kept model's.
        form.field("SHARDS").get_by_role("tab", name="Leave out").click()
        form.unfold("Words")
        form.choose("Lowercase", "on")
        trained = completes(run := form.submit())
        assert (trained["model"]["algorithm"], trained["model"]["size"]) == ("bpe", 450)
        assert (trained["settings"]["shuffle"], trained["settings"]["lowercase"]) == (False, True)
        assert client.read_flow_run(run).name == "a larger model"

        Path("corpus/new.txt").write_text("A new day, and a new sack of wheat.\n")
        nightly = completes(client.create_flow_run_from_deployment(serving.deployment()).id)
        assert nightly["model"]["hash"] == trained["model"]["hash"]
        # The schedule shuffles again, which finished Parquet shards are no use for.
        assert [stage["computed"] for stage in nightly["stages"].values()] == [1, 1, 0, 0, 4]
        assert list(Path("out/runs").iterdir()) == [
            Path("out/runs") / Path("out/latest").readlink().name
        ]

        assert f"Next scheduled run: {day} 02:00:00 CST" in serving.text
        page.goto(serving.url())
        expect(page.get_by_text(f"{day:%Y/%m/%d} 02:00:00 AM").first).to_be_visible()
        with page.expect_response("**/schedules/*") as answer:
            page.get_by_role("switch").first.click()
        assert answer.value.ok
        serving.stop()

    with Serving(*serve, TZ="CST-8") as serving:
        serving.told("The schedule is paused")
        assert "Next scheduled run" not in serving.text


@pytest.mark.slow
@pytest.mark.usefixtures("tokmill")
def test_datasets_pass_through_the_forms_of_a_run_and_a_comparison(server, client):
    Path("corpus/table.csv").write_text("a,The mill turns.\nb,The wheat is dry.\n")
    Path("n.toml").write_text(
        'out = "out"\nalgorithm = "unigram"\nvocab_size = 600\n'
        '[[datasets]]\nname = "prose"\ninputs = ["corpus/*.txt"]\n'
        '[[datasets]]\nname = "rows"\ninputs = ["corpus/*.csv"]\nheader = false\ntext_field = "2"'
    )
    with (
        Serving("--config", "n.toml") as serving,
        logged_in(server.url, server.password) as page,
    ):
        run = Form(page, serving.url()).submit()
        assert final_state(client, run).is_completed()
        assert latest()["counts"]["documents"] == 39 + 2
        sent = client.read_flow_run(run).parameters
        assert sent == client.read_deployment(serving.deployment()).parameters

        form = Form(page, serving.url("tokmill-compare"))
        form.type("Valid Fraction", 0.3)
        run = form.submit()
        assert final_state(client, run).is_completed()
        page.goto(f"{server.url}/runs/flow-run/{run}")
        expect(page.get_by_text(re.compile(r"unigram: \d+ entries, \d\.\d+ bytes"))).to_be_visible()


@pytest.mark.slow
@pytest.mark.usefixtures("tokmill")
def test_none_of_500_submissions_is_refused_while_others_write(server, client):
    from prefect.client.schemas.actions import LogCreate

    with Serving("corpus", "--out", "out", "--interval", "1d") as serving:
        url, done = serving.url(), Event()
        serving.stop()  # So that nothing runs what is submitted.
    assert client.read_deployment(serving.deployment()).paused
    client.resume_deployment(serving.deployment())

    def write():
        while not done.wait(0.05):
            client.create_logs([LogCreate(name="a", level=20, message="b", timestamp="2020-01-01")])

    (writer := Thread(target=write)).start()
    try:
        with logged_in(server.url, server.password) as page:
            page.goto(url)
            for _ in range(250):
                with page.expect_response("**/schedules/*") as answer:
                    page.get_by_role("switch").first.click()
                assert answer.value.ok
                page.get_by_role("button", name="Run", exact=True).click()
                page.get_by_text("Quick run").click()
                with page.expect_response("**/create_flow_run") as answer:
                    page.get_by_role("dialog").get_by_role("button", name="Run").click()
                assert answer.value.ok
                client.delete_flow_run(answer.value.json()["id"])
    finally:
        done.set()
        writer.join()


def test_the_report_reads_on_a_phone_and_in_dark_mode(tokmill):
    def brightness(colour):
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    tokmill.json("run", "corpus", "--out", "out")
    phone = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark"}
    with opened(Path("out/latest/report.html"), **phone) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        stages = page.locator("#stages")
        assert stages.evaluate("section => section.scrollWidth <= section.clientWidth")
        assert max(row.bounding_box()["height"] for row in stages.locator("tr").all()) < 120
        style = "(element, name) => getComputedStyle(element)[name]"
        for ground in "body", "section", ".token", ".notice":
            element = page.locator(ground).first
            assert brightness(element.evaluate(style, "backgroundColor")) < 80
            assert brightness(element.evaluate(style, "color")) > 200
        assert brightness(page.locator("svg text").first.evaluate(style, "fill")) > 150
