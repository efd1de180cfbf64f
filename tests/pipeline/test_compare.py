"""`tokmill compare`, against training and scoring each tokenizer on its own."""

import json
import os
import random
import signal
from pathlib import Path

import polars as pl
import pytest

from tests.pipeline.browsing import opened, table_of
from tests.pipeline.conftest import eventually, lines_of, plain_environment, start
from tokenizer_core import Tokenizer
from tokenizer_core.algorithms.bpe import first_tokens
from tokenizer_core.evaluation import Reference, Scores, score

RESULTS = Path("out/runs/compare")


def scores_in(result):
    return [pytest.approx(tuple(row[name] for name in Scores._fields)) for row in result["scores"]]


def stored_models():
    return list(Path("out/.tokmill/objects").glob("*/tokmill.json"))


@pytest.mark.parametrize("options", [{"phrase_share": 0}, {"segmenter": "whitespace"}])
def test_a_smaller_bpe_model_is_the_start_of_a_larger(options):
    draw = random.Random(0)
    texts = ["".join(draw.choices("abcdef 天气很好的。", k=60)) for _ in range(300)]
    largest = Tokenizer.train(texts, vocab_size=600, **options).model
    for size in 257, 258, 300, 599:
        model = Tokenizer.train(texts, vocab_size=size, **options).model
        assert first_tokens(largest, size).model_dump() == model.model_dump()


def test_scores_are_those_of_runs_on_their_validation_split(tokmill):
    shared = "corpus", "--out", "out", "--valid-fraction", 0.3, "--phrase-share", 0
    result = tokmill.json("compare", *shared, "--vocab-size", "350,300", "--vocab-size", 400)
    assert len(stored_models()) == 1 and not Path("out/latest").exists()

    expected = []
    for size in 300, 350, 400:
        computed = tokmill.computed("run", *shared, "--vocab-size", size)
        assert computed[:4] == [0, 0, 0, size < 400]
        valid = pl.read_parquet("out/latest/valid/*.parquet").select("source", "row").rows()
        texts = [line[2] for line in lines_of(Path("corpus")) if line[:2] in valid]
        expected.append(score(Tokenizer.load("out/latest/model"), Reference.from_texts(texts)))
    assert scores_in(result) == expected
    table = RESULTS / "comparison.parquet"
    assert pl.read_parquet(table).to_dicts() == result["scores"]
    assert json.loads(pl.read_parquet_metadata(table)["tokmill"]) == {"format_version": 1}


def test_algorithms_and_an_existing_tokenizer_on_named_text(tokmill):
    texts, gold = ["<script>x</script> <unk> 今天天气很好。"], ["今天 天气 很 好 。"]
    Path("unseen.txt").write_text(texts[0], "utf-8")
    Path("gold.txt").write_text(gold[0], "utf-8")
    Path("stop.txt").write_text("。", "utf-8")
    corpus = [Path("corpus")]
    existing = Tokenizer.train(corpus, vocab_size=260)
    existing.save("<img src=x>模型")
    tokenizers = [
        Tokenizer.train(corpus, algorithm=algorithm, vocab_size=size, **options)
        for algorithm, options in [("bpe", {}), ("word", {"stop_words": "stop.txt"})]
        for size in (300, 400)
    ]
    references = Reference.from_texts(texts), Reference.from_gold(gold)
    expected = [score(tokenizer, *references) for tokenizer in [*tokenizers, existing]]
    alone = ["compare", "--out", "out", "--tokenizer", "<img src=x>模型", "--gold", "gold.txt"]
    flags = "corpus --algorithm bpe,word --vocab-size 300,400 --held-out unseen.txt"
    command = [*alone, *flags.split(), "--stop-words", "stop.txt"]

    assert scores_in(tokmill.json(*alone)) == [score(existing, references[1])]
    assert scores_in(tokmill.json(*command)) == expected
    printed = [line.split()[-10:] for line in tokmill(*command).out.splitlines()[2:7]]
    assert [row[1] for row in printed] == [f"{row.bytes_per_token:.3f}" for row in expected]
    with opened(RESULTS / "comparison.html") as page:
        rows = table_of(page.locator("#scores"))
        assert [row[0] for row in rows] == ["bpe", "bpe", "word", "word", "<img src=x>模型"]
        assert [row[1:] for row in rows] == printed
        passages = page.locator(".passage").all_text_contents()
        assert passages[0].startswith("<script>x</script>␣<unk>␣") and "<unk>" in passages[2]
        assert page.locator("svg").count() == 2


def test_a_runs_config_file_will_do_and_the_text_is_bounded(tokmill):
    Path("run.toml").write_text('inputs = "corpus/en.txt"\nvocab_size = 300\nshuffle = true\n')
    flags = "--config run.toml --out out --held-out corpus/zh.txt --held-out-size 200"
    (row,) = tokmill.json("compare", *flags.split())["scores"]
    assert row["vocab_size"] == 300 and 197 < row["tokens"] * row["bytes_per_token"] < 200.01


@pytest.mark.parametrize(
    ("flags", "count"), [("--valid-fraction 0.3", 2), ("--held-out unseen.txt --gold gold.txt", 4)]
)
def test_each_bad_record_is_counted_once(tokmill, flags, count):
    Path("corpus/bad.txt").write_bytes(b"\xff\nfine\n\xff\n")
    for name in "unseen.txt", "gold.txt":
        Path(name).write_bytes(b"some words\n\xff\n")
    command = "compare corpus --out out --on-error skip --algorithm bpe,char --vocab-size 300"
    assert f"{count} bad records skipped." in tokmill(*command.split(), *flags.split()).err


def test_a_skipped_file_is_counted_once(tokmill):
    Path("corpus/logo.png").write_bytes(b"")
    Tokenizer.train(["some words"], vocab_size=257).save("model")
    told = tokmill("compare", "--out", "out", "--tokenizer", "model", "--held-out", "corpus").err
    assert "1 file skipped" in told


@pytest.mark.slow
def test_dask_gives_the_same_scores(tokmill):
    flags = "compare", "corpus", "--valid-fraction", 0.3, "--vocab-size", 300, "--workers", 1
    on_dask = tokmill.json(*flags, "--out", "far", "--dask", "local")
    assert on_dask["scores"] == tokmill.json(*flags, "--out", "out")["scores"]


def test_serve_offers_a_comparison_and_a_run_shows_its_coverage(tokmill):
    from prefect import get_client

    tokmill.json("run", "corpus", "--out", "compared")
    environment = plain_environment() | dict(os.environ)
    serving = start("serve", "corpus", "--out", "compared", "--shuffle", env=environment)
    try:
        with get_client(sync_client=True) as client:

            def deployed():
                found = [d for d in client.read_deployments() if d.name.startswith("compared-")]
                return [d for d in found if d.entrypoint.endswith("compare")]

            (deployment,) = eventually(deployed)
            assert "held_out" in json.dumps(deployment.parameter_openapi_schema)
            typed = {"inputs": ["corpus/en.txt"], "held_out": ["corpus/zh.txt"]}
            settings = deployment.parameters["settings"] | typed | {"vocab_sizes": [280, 300]}
            run = client.create_flow_run_from_deployment(
                deployment.id, parameters={"settings": settings}
            )
            eventually(lambda: client.read_flow_run(run.id).state.is_final())
            assert client.read_flow_run(run.id).state.is_completed()
            shown = {artifact.key: artifact.data for artifact in client.read_artifacts()}
    finally:
        serving.send_signal(signal.SIGINT)
        serving.communicate()
    table = pl.read_parquet("compared/runs/compare/comparison.parquet")
    assert table["vocab_size"].to_list() == [280, 300]
    assert "Bytes /token" in shown["comparison"]
    assert shown["coverage"].startswith("data:image/svg+xml;base64,")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("corpus --held-out corpus/zh.txt", "both trained on and scored on"),
        ("corpus --valid-fraction 1e-9", "holds out no words"),
        ("corpus --held-out blank.txt", "blank.txt: holds no words"),
        ("corpus --vocab-size 300,200", "--vocab-size 200 is too small"),
        ("corpus --algorithm bpe,wordpeace", "'wordpeace'"),
        ("corpus --algorithm bpe,unigram --min-gain 1", "--min-gain is for wordpiece only"),
        ("corpus --tokenizer missing.json", "no such file"),
        ("--tokenizer blank.txt --gold corpus", "blank.txt: not a tokenizer"),
        ("--tokenizer corpus", "no text to score on"),
        ("--held-out corpus", "no input to train on"),
    ],
)
def test_what_cannot_be_compared_is_refused(tokmill, flags, message):
    Path("blank.txt").write_text(" \n")
    assert message in tokmill.refused("compare", "--out", "out", *flags.split())
    assert not RESULTS.exists()
