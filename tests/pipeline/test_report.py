"""report.html, as a browser shows it."""

import html
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from tests.pipeline.browsing import opened, table_of
from tests.pipeline.conftest import plain_environment
from tokenizer_core import Tokenizer, open_shards
from tokenizer_core.reporting import usage, words

MARKUP = "<script>alert(1)</script>"


def text_of(run):
    page = (Path(run) / "report.html").read_text("utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page)).split())


def test_the_page_shows_a_runs_figures_and_its_text_as_text(tokmill):
    Path("odd").mkdir()
    lines = [f"{MARKUP} <unk> 天气很好\t{n}".encode() for n in range(30)]
    Path("odd/<img src=x>新闻.txt").write_bytes(b"\n".join([*lines, b"", b"\xff", b""]))
    Path("odd/<script>.png").write_bytes(b"\x89PNG")
    tokmill.json("run", "odd", "--out", "out", "--vocab-size", 270, "--on-error", "skip")
    tokenizer = Tokenizer.load("out/latest/model")
    uses = Counter(i for line in lines for i in tokenizer.encode(line.decode()))

    with opened(Path("out/latest/report.html")) as page:
        assert table_of(page.locator("#input")) == [["<img src=x>新闻.txt", "30", "1", "1"]]
        notices = "\n".join(page.locator(".notice").all_inner_texts())
        assert "1 file: <script>.png" in notices and "新闻.txt:32: skipped" in notices
        most, least = map(table_of, page.locator("#tokens table").all())
        assert [int(row[2]) for row in most] == sorted(uses.values(), reverse=True)[: len(most)]
        assert least and all(uses[int(i)] == int(count) for _, i, count in most + least)
        sample = page.locator(".passage").first
        assert sample.text_content().startswith(f"{MARKUP}␣<unk>␣")
        assert "⇥" in sample.text_content() and "E5" in sample.locator(".code").all_inner_texts()
        assert sample.locator(".token:lang(zh)").count() > 10
        assert [plot.bounding_box()["height"] > 100 for plot in page.locator("svg").all()] == [
            1
        ] * 4
        stages = [row[0].split()[0] for row in table_of(page.locator("#stages"))]
        assert stages == ["segment", "count", "vocab", "train", "encode"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--algorithm word --min-freq 2", "<unk>"),
        ("--algorithm char --shard-format datatrove", "counted over all"),
        ("--algorithm wordpiece --shard-format megatron --valid-fraction 0.5", "a sample from"),
        ("--algorithm unigram --valid-fraction 0.5", "counted over all"),
        ("--segmenter raw --until train", "most frequent words, each encoded alone"),
        ("--until count", "Coverage"),
        ("--until segment", "the run ended after segment"),
    ],
)
def test_every_kind_of_run_has_a_page(tokmill, flags, expected):
    assert expected in text_of(tokmill.json("run", "corpus", "--out", "out", *flags.split())["run"])


def test_a_count_table_and_an_imported_tokenizer(tokmill):
    Path("counts.tsv").write_text("天气\t5\n", "utf-8")
    trained = tokmill.json("run", "--counts", "counts.tsv", "--out", "one")["run"]
    assert "Most used TokenIdUses 天气" in text_of(trained)
    model = f"{trained}/model/tokenizer.json"
    imported = tokmill.json("run", "corpus", "--out", "two", "--tokenizer", model)
    assert f"over all {imported['counts']['ids']:,} ids" in text_of(imported["run"])


def test_what_is_read_is_bounded(tokmill, monkeypatch):
    monkeypatch.setattr(usage, "MOST_IDS", 320)
    monkeypatch.setattr(words, "MOST_RANKS", 100)
    result = tokmill.json("run", "corpus", "--out", "out", "--vocab-size", 300)
    counts = pl.read_parquet("out/latest/frequencies.parquet")["count"].to_list()
    half = next(n for n in range(len(counts)) if 2 * sum(counts[:n]) >= sum(counts))
    everything = Counter(i for ids in open_shards("out") for i in ids.tolist())
    sampled = usage.usage_in_shards(Path("out/latest/shards"), 300).uses

    assert 280 < sampled.sum() <= 320 and all(n <= everything[i] for i, n in enumerate(sampled))
    text = text_of(result["run"])
    assert f"{sampled.sum()} of {everything.total():,} ids" in text
    assert f"50% of the text: {half}. The plots stop at rank 100." in text


def test_a_lost_page_is_written_again_without_measuring(tokmill):
    tokmill.json("run", "corpus", "--out", "out")
    report = Path("out/latest/report.html")
    before = report.read_bytes()
    report.unlink()
    script = (
        "import sys; from tokmill.__main__ import invoke;"
        "assert invoke('run corpus --out out'.split()) == 0;"
        "assert not {'numba', 'polars', 'leather'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], env=plain_environment(), check=True)
    assert report.read_bytes() == before
