"""`tokmill compare`, against training and scoring each tokenizer on its own."""

import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import polars as pl
import pytest

from tests.conftest import ROOT
from tests.pipeline.browsing import opened, table_of
from tests.pipeline.conftest import eventually, lines_of, plain_environment, start
from tokenizer_core import Segmenter, Tokenizer
from tokenizer_core.algorithms.bpe import first_tokens
from tokenizer_core.evaluation import Reference, Scores, bits_per_byte, score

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
    assert json.loads(pl.read_parquet_metadata(table)["tokmill"]) == {"format_version": 2}


def test_algorithms_and_an_existing_tokenizer_on_named_text(tokmill):
    texts, gold = ["<script>x</script> <unk> 今天天气很好。" * 5], ["今天 天气 很 好 。"]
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
    result, said = tokmill.json(*command), tokmill(*command).out
    advice = result["recommendation"]
    assert said.startswith(f"Recommended: {advice['name']}\n") and advice["command"] in said
    better, *printed = (line.split()[-12:] for line in said.split("Better if")[1].splitlines()[:6])
    assert better[1:4] == ["lower", "lower", "higher"] and len(better) == 12
    assert [row[3] for row in printed] == [f"{row.bytes_per_token:.3f}" for row in expected]
    with opened(RESULTS / "comparison.html") as page:
        rows = table_of(page.locator("#scores"))
        assert [row[0] for row in rows] == [
            "bpe 300",
            "bpe 400",
            "word 300",
            "word 400",
            "<img src=x>模型",
        ]
        assert [row[1:] for row in rows] == printed
        assert page.locator("#scores .better").count() == 12
        first = page.locator("section").first
        assert first.locator("pre").inner_text() == advice["command"]
        assert advice["reason"] in first.inner_text()
        assert sorted(page.locator("summary").all_text_contents()) == ["Han", "Latin"]
        assert page.locator(".passage").count() == 2 * 5
        assert "<script>x</script>␣<unk>␣" in "".join(page.locator(".passage").all_text_contents())
        assert page.locator("svg").count() == 2


def built_as_scored(tokmill, result):
    """Runs the recommended command as a shell would, in an empty folder, so nothing is reused."""
    (row,) = [row for row in result["scores"] if row["recommended"]]
    script = "tokmill() { printf '%s\\0' \"$@\"; }; " + result["recommendation"]["command"]
    words = subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]
    shutil.rmtree("out/.tokmill")
    assert tokmill.json(*words)["model_hash"] == row["model_hash"]
    return words


def test_the_command_builds_the_very_model_that_was_scored(tokmill):
    Path("corpus").rename(odd := Path("it's $HOME; `a` 语料"))
    Path("my words.txt").write_text("磨坊主 9\n", "utf-8")
    tokens = ["--special-tokens", "<|a b|>", "--special-tokens", "--", "--added-tokens", '\t\x7f"']
    flags = ["--user-dict", "my words.txt", "--no-hmm", "--lowercase", "--valid-fraction", 0.3]
    result = tokmill.json("compare", odd, "--out", "out", "--vocab-size", 330, *flags, *tokens)
    assert "--no-hmm" in built_as_scored(tokmill, result)


def test_each_dataset_is_scored_apart_and_the_command_keeps_their_shares(tokmill):
    Path("run.toml").write_text(
        'vocab_size = 330\nvalid_fraction = 0.4\nuntil = "count"\n'
        '[[datasets]]\nname = "中\\"文"\ninputs = ["corpus/zh.txt"]\ntokenizer_share = 0.9\n'
        '[[datasets]]\nname = "en"\ninputs = ["corpus/en.txt"]\nrepeat = 2\n',
        "utf-8",
    )
    result = tokmill.json("compare", "--config", "run.toml", "--out", "out")
    built_as_scored(tokmill, result)

    tokenizer, lines = Tokenizer.load("out"), lines_of(Path("corpus"))
    valid = pl.read_parquet("out/latest/valid/*.parquet").select("source", "row").rows()
    training = Reference.from_texts([line[2] for line in lines if line[:2] not in valid])
    assert pl.read_parquet(RESULTS / "datasets.parquet").to_dicts() == result["datasets"]
    assert [row["dataset"] for row in result["datasets"]] == ["en", '中"文']
    for row, source in zip(result["datasets"], ["en.txt", "zh.txt"], strict=True):
        own = Reference.from_texts([t for *at, t in lines if tuple(at) in valid and source in at])
        assert row["bytes_per_token"] == score(tokenizer, own).bytes_per_token
        assert row["bits_per_byte"] == pytest.approx(bits_per_byte(tokenizer, own, training).total)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--algorithm unigram --segmenter raw --vocab-size 600,700",
        "--algorithm word,bpe,char --stop-words stop.txt --word-list-encoding gbk",
        "--algorithm unigram,bpe --vocab-size 600,700 --superword-share 0.2,0.3 --dedup exact",
        "--algorithm word,char --drop-punctuation --min-length 2 --keep-spaces --dedup near",
        "--algorithm bpe,word --vocab-size 400",
        "--algorithm wordpiece,word --min-gain 0.5 --held-out stop.txt",
        "--vocab-size 300,9000 --segmenter pattern --added-tokens mill --chat-template chatml",
    ],
)
def test_the_command_holds_whatever_is_compared(tokmill, flags):
    Path("stop.txt").write_text("the\n")
    for n in range(9):
        Path(f"corpus/{n}.md").write_text(f"# Part {n}\n\n- Flour\n- Water, {n} cups\n")
    command = "compare", "corpus", "--out", "out", "--valid-fraction", 0.3, *flags.split()
    built_as_scored(tokmill, tokmill.json(*command))


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--algorithm word,char", "--segmenter mixed"])
def test_a_learnt_segmenter_gives_the_words_and_trains_what_takes_it(tokmill, flags):
    texts = [line[2] for line in lines_of(Path("corpus")) if line[0] == "zh.txt"]
    learnt = Segmenter.train([" ".join(text) for text in texts] * 5)
    learnt.save("letters.seg")
    Path("unseen.txt").write_text(texts[0], "utf-8")
    assert learnt.cut(texts[0]) != Segmenter("words").cut(texts[0])
    command = "compare corpus --out out --held-out unseen.txt --segmenter-model letters.seg"
    result = tokmill.json(*command.split(), *flags.split())
    first = result["scores"][0]
    assert first["tokens_per_word"] == first["tokens"] / len(learnt.cut(texts[0]))
    assert (first["tokens_per_word"] == 1) == (first["algorithm"] == "word")
    built_as_scored(tokmill, result)


@pytest.mark.slow
def test_an_existing_tokenizer_is_recommended_with_the_run_that_uses_it(tokmill):
    Tokenizer.train([Path("corpus")], vocab_size=500).save("bpe")
    flags = "corpus --out out --valid-fraction 0.3 --vocab-size 257 --tokenizer bpe"
    tokmill.json("run", "corpus", "--out", "out", "--vocab-size", 257, "--valid-fraction", 0.3)
    result = tokmill.json("compare", *flags.split(), "--tokenizer", "out")
    assert [(row["name"], row["same_as"]) for row in result["scores"]] == [
        ("bpe", "out"),
        ("./bpe", ""),
    ]
    assert "--tokenizer" in built_as_scored(tokmill, result)


@pytest.mark.slow
def test_each_superword_share_is_trained_without_duplicates_or_banned_strings(tokmill):
    spam = "Order the best cheap flour from our online shop today, and pay nothing until the spring"
    Path("corpus/spam.txt").write_text("".join(f"{spam} {spam} {n}\n" for n in range(99)))
    Path("ban.txt").write_text("he")
    flags = (
        "corpus --out out --valid-fraction 0.3 --vocab-size 400 --dedup near --ban-tokens ban.txt"
    )
    result = tokmill.json("compare", *flags.split(), "--superword-share", "0.4,0")
    plain, superwords = result["scores"]
    assert (plain["name"], superwords["name"]) == ("bpe", "bpe superwords 0.4")
    assert any("untested on superwords" in line for line in result["recommendation"]["cautions"])
    for row in plain, superwords:
        run = tokmill.json("run", *flags.split(), "--superword-share", row["superword_share"])
        assert run["model_hash"] == row["model_hash"]

    def texts_in(folder):
        rows = pl.read_parquet(f"out/latest/{folder}/*.parquet").select("source", "row").rows()
        return Reference.from_texts([t for *at, t in lines_of(Path("corpus")) if tuple(at) in rows])

    expected = bits_per_byte(Tokenizer.load("out"), texts_in("valid"), texts_in("shards"))
    assert run["counts"]["dropped_duplicates"] > 90
    assert superwords["bits_per_byte"] == pytest.approx(expected.total)


def test_equal_models_are_one_row_and_no_segmenter_is_its_own_judge(tokmill):
    flags = "corpus --out out --valid-fraction 0.3 --algorithm word,bpe --vocab-size 5000,6000"
    result, said = tokmill.json("compare", *flags.split()), tokmill("compare", *flags.split()).out
    word, bpe = result["scores"]
    assert (word["same_as"], bpe["same_as"]) == ("word 6,000", "bpe 6,000")
    assert "bpe 5,000 is the same model as bpe 6,000." in said
    assert word["boundary_recall"] is None and bpe["own_words"]
    assert [line.split()[7:9] for line in said.split("Better if")[1].splitlines()[1:3]] == [
        ["-", "-"]
    ] * 2
    assert word["bytes_per_token"] > bpe["bytes_per_token"] and bpe["recommended"]

    old = pl.read_parquet(ROOT / "tests/stored/1/comparison.parquet")
    new = pl.read_parquet(RESULTS / "comparison.parquet")
    assert new.select(old.columns).schema == old.schema and len(old) == 2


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
        ("--tokenizer corpus --held-out corpus --bigram-size 999", "would do nothing"),
        ("--tokenizer corpus --held-out corpus --lowercase", "--lowercase would do nothing"),
        ("--tokenizer corpus --held-out corpus --dedup near", "--dedup would do nothing"),
        ("corpus --algorithm unigram --superword-share 0,0.3", "is for bpe only"),
        ("corpus --segmenter bert --superword-share 0,0.3", "is for byte-level BPE"),
        ("--held-out corpus", "no input to train on"),
    ],
)
def test_what_cannot_be_compared_is_refused(tokmill, flags, message):
    Path("blank.txt").write_text(" \n")
    assert message in tokmill.refused("compare", "--out", "out", *flags.split())
    assert not RESULTS.exists()
