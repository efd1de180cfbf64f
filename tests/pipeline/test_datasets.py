"""Several datasets, their kept fields and their mix, through to the shards."""

import json
import random
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.conftest import ROOT, corpus_file, sample_lines
from tests.pipeline.browsing import opened, table_of
from tests.pipeline.conftest import outputs
from tokmill import Tokenizer, open_shards

OUT, LATEST = Path("out"), Path("out/latest")
RUN = ("run", "--config", "mix.toml", "--out", OUT)
WEB = [
    {"id": n, "url": f"u/{n}", "content": f"page {n} of the web, mill {n % 7}"} for n in range(200)
]


def configure(*datasets, **settings):
    def lines(values):
        return [f"{key} = {json.dumps(value)}" for key, value in values.items()]

    tables = [line for dataset in datasets for line in ["[[datasets]]", *lines(dataset)]]
    Path("mix.toml").write_text("\n".join([*lines(settings), *tables]), "utf-8")


def web(**settings):
    Path("web.jsonl").write_text("".join(json.dumps(page) + "\n" for page in WEB))
    return {"name": "web", "inputs": ["web.jsonl"], "text_field": "content", **settings}


def books(**settings):
    return {"name": "books", "inputs": "corpus", **settings}


def traced(shards):
    tokenizer = Tokenizer.load(OUT)
    texts = (tokenizer.decode(ids, skip_special=True) for ids in shards)
    return [(shards.info(i), text) for i, text in enumerate(texts)]


def test_two_inputs_with_one_file_name_give_unique_keys(tokmill):
    for name in "x", "y":
        Path(name).mkdir()
        Path(name, "train.txt").write_text(f"the text of {name}\n")
    configure({"name": "both", "inputs": ["x", "y"]})
    for arguments, expected in [
        (("run", "x", "y", "--out", OUT), [("x", "train.txt", 1), ("y", "train.txt", 1)]),
        (RUN, [("both", "x/train.txt", 1), ("both", "y/train.txt", 1)]),
    ]:
        tokmill.json(*arguments)
        for table in "shards", "segmented":
            assert (
                pl.read_parquet(LATEST / table).select("dataset", "source", "row").rows()
                == expected
            )


@pytest.mark.parametrize("shard_format", ["parquet", "megatron", "nanogpt", "datatrove"])
def test_any_document_of_a_shuffled_shard_can_be_traced(tokmill, shard_format):
    configure(web(keep_fields=["id", "url"]), books(), shuffle=True, valid_fraction=0.2)
    tokmill.json(*RUN, "--shard-format", shard_format, "--chunk-size", 6000)
    shards = open_shards(OUT)
    found = traced(shards) + traced(shards.valid)
    assert len(found) == 239 and found[0][0] != min(found, key=lambda one: one[0]["row"])[0]
    for info, text in found:
        if info["dataset"] == "web":
            assert WEB[info["row"] - 1] == {"id": info["id"], "url": info["url"], "content": text}
        else:
            assert (
                Path("corpus", info["source"]).read_text("utf-8").split("\n")[info["row"] - 1]
                == text
            )
            assert info["id"] is None
    assert tokmill("verify", OUT).code == 0


@pytest.mark.parametrize("flags", [[], ["--shuffle"], ["--shard-format", "megatron"]])
def test_kept_fields_keep_their_types(tokmill, flags):
    kept = {
        "label": pa.array([1, None], pa.int8()),
        "when": pa.array(
            [datetime(2020, 1, 1, tzinfo=UTC)] * 2, pa.timestamp("ms", "Asia/Shanghai")
        ),
        "tags": [["a"], []],
        "key": [{"x.y": 1.5}, None],
    }
    table = pa.table({"text": ["很好", "太差"], **kept})
    pq.write_table(table, "a.parquet")
    tokmill.json(
        "run", "a.parquet", "--out", OUT, *flags, *(f"--keep-field={name}" for name in kept)
    )
    for path in [*LATEST.glob("segmented/*"), *LATEST.glob("shards/*.parquet")]:
        assert (
            pq.read_table(path).sort_by("row").select(list(kept)).equals(table.drop_columns("text"))
        )
    assert pq.read_schema(LATEST / "segmented/000000.parquet").field("words").type == pa.list_(
        pa.string()
    )
    assert {open_shards(OUT).info(i)["label"] for i in (0, 1)} == {1, None}


def test_repeat_samples_and_copies_training_documents_alone(tokmill):
    configure(web(), books(), valid_fraction=0.2)
    tokmill.json(*RUN)
    plain, once = outputs(OUT), Counter(pl.read_parquet(LATEST / "shards")["dataset"])
    configure(web(repeat=0.25), books(repeat=2.5), valid_fraction=0.2)
    result = tokmill.json(*RUN)
    assert [stage["computed"] for stage in result["stages"].values()] == [0, 0, 0, 0, 3]
    mixed, shards = outputs(OUT), pl.read_parquet(LATEST / "shards")
    assert mixed | {"shards/*.parquet": None} == plain | {"shards/*.parquet": None}
    assert {row[:3] for row in shards.rows()} <= {row[:3] for row in plain["shards/*.parquet"]}
    copies = shards.group_by("dataset", "source", "row").len()
    of_web, of_books = (copies.filter(dataset=name)["len"] for name in ("web", "books"))
    assert set(of_web) == {1} and 0.15 < len(of_web) / once["web"] < 0.35
    assert set(of_books) == {2, 3} and len(of_books) == once["books"]
    assert all(a != b for a, b in zip(shards.rows(), shards.rows()[1:], strict=False))

    ids = dict(shards.group_by("dataset").agg(pl.col("ids").list.len().sum()).rows())
    tokens = sum(len(Tokenizer.load(OUT).encode(page["content"])) for page in WEB)
    size = sum(len(page["content"]) for page in WEB)
    figures = result["datasets"][0]
    expected = {"name": "web", "documents": 200, "bytes": size, "tokens": tokens}
    expected |= {"share": ids["web"] / sum(ids.values()), "bytes_per_token": size / tokens}
    assert {name: figures[name] for name in expected} == expected
    assert f"web: 200 documents, {size:,} bytes, {tokens:,} tokens" in tokmill(*RUN).out
    assert tokmill("verify", OUT).code == 0
    with opened(LATEST / "report.html") as page:
        row = table_of(page.locator("#datasets"))[0]
    assert [row[0], row[3], row[-1]] == ["web", f"{tokens:,}", f"{expected['share']:.2%}"]

    for flags in ["--chunk-size", 700], ["--chunk-size", 700, "--shard-size", 10**6]:
        tokmill.json("run", "--config", "mix.toml", "--out", "other", *flags)
        assert outputs(Path("other")) == mixed


@pytest.mark.parametrize("algorithm", ["bpe", "unigram", "word"])
def test_a_share_trains_as_copies_of_the_text_would(tokmill, algorithm):
    """Each dataset has 2,000 bytes, so shares of 3 to 1 are three copies of the first."""
    texts = {}
    for name in "zh", "en":
        data = (ROOT / "data" / f"{name}.txt").read_bytes().replace(b"\n", b"")[:1998]
        texts[name] = data.decode(errors="ignore")
        texts[name] += "." * (2000 - len(texts[name].encode()))
        Path(f"{name}.txt").write_text(texts[name] + "\n", "utf-8")
    zh, en = ({"name": name, "inputs": f"{name}.txt"} for name in texts)
    configure(zh, en, algorithm=algorithm, vocab_size=700)
    tokmill.json(*RUN)
    counted = (LATEST / "frequencies.parquet").read_bytes()
    configure(zh | {"tokenizer_share": 0.75}, en, algorithm=algorithm, vocab_size=700)
    assert tokmill.computed(*RUN)[:2] == [0, 0]
    copied = Tokenizer.train([texts["zh"]] * 3 + [texts["en"]], algorithm=algorithm, vocab_size=700)
    assert Tokenizer.load(OUT).model == copied.model
    assert (LATEST / "frequencies.parquet").read_bytes() == counted


def test_shares_hold_at_any_chunk_size_and_min_freq_counts_real_uses(tokmill):
    draw = random.Random(0)
    for name, files in ("many", 30), ("few", 3), ("none", 1):
        Path(name).mkdir()
        for number in range(files):
            words = draw.choices(["我们", "在纽约", "生活", f" {name}"], k=20)
            Path(name, f"{number}.txt").write_text(
                "".join(words) + f" {name}only" * (not number), "utf-8"
            )
    shares = {"many": 0.5, "few": 0.5, "none": 0}
    configure(
        *({"name": n, "inputs": n, "tokenizer_share": s} for n, s in shares.items()), min_freq=2
    )
    assert tokmill.computed(*RUN)[0] == 1
    assert (
        tokmill.computed("run", "--config", "mix.toml", "--out", "b", "--chunk-size", 150)[0] > 30
    )
    assert outputs(Path("b")) == outputs(OUT)
    counts = dict(pl.read_parquet(LATEST / "vocab.parquet").select("word", "count").rows())
    assert counts[" few"] == pytest.approx(counts[" many"], rel=0.5)
    assert not {" none", " fewonly"} & set(counts)


def test_with_half_the_share_chinese_compresses_as_with_equal_amounts(tokmill):
    zh = sample_lines("zh", 6000)
    seen, unseen = "\n".join(zh[:4000]).encode(), zh[4000:]
    english = "\n".join(sample_lines("en", 60_000)).encode()
    for name, data in (
        ("zh", seen),
        ("en", english[: 9 * len(seen)]),
        ("less", english[: len(seen)]),
    ):
        Path(f"{name}.txt").write_text(data.decode(errors="ignore"), "utf-8")

    def tokens(english, **share):
        datasets = ({"name": n, "inputs": f"{n}.txt", **share} for n in ("zh", english))
        configure(*datasets, vocab_size=8000, until="train")
        model = Tokenizer.load(tokmill.json(*RUN)["run"])
        return len(model.encode_texts(unseen).ids)

    equal = tokens("less")
    assert tokens("en", tokenizer_share=0.5) == pytest.approx(equal, rel=0.02)
    assert tokens("en") > 1.2 * equal


def test_a_novel_markdown_and_code_decode_from_the_default_shards(tokmill):
    files = {"novel/botchan.txt": corpus_file("reference/botchan.txt").read_text("utf-8-sig")}
    files |= {
        f"notes/{path.name}": path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md")
    }
    files |= {
        f"code/{path.name}": path.read_text("utf-8") for path in (ROOT / "tasks").glob("*.py")
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")
    told = tokmill("run", "novel", "notes", "code/*.py", "--out", OUT, "--vocab-size", 500).out
    assert f"{len(files)} files read as running text" in told
    found = {
        f"{i['dataset'].split('/')[0]}/{i['source']}": text for i, text in traced(open_shards(OUT))
    }
    assert found == files
    words = tokmill.json("run", "novel", "--out", "words", "--algorithm", "word")
    assert words["counts"]["documents"] > 1000


def test_one_corpus_in_each_form_gives_one_model_and_the_same_ids(tokmill):
    frame = pl.DataFrame({"text": [page["content"] for page in WEB]})
    frame.write_ndjson("a.jsonl")
    frame.write_json("a.json")
    frame.write_csv("a.csv")
    frame.write_parquet("a.parquet")
    frame.write_ipc("a.arrow")
    Path("a.txt").write_text("\n".join(frame["text"]))
    found = []
    for path in Path().glob("a.*"):
        model = tokmill.json("run", path, "--out", OUT)["model_hash"]
        found.append((model, [ids.tolist() for ids in open_shards(OUT)]))
    assert found == found[:1] * 6


def test_datasets_that_make_no_sense_are_refused_before_any_work(tokmill):
    Path("nothing").mkdir()
    for datasets, message in [
        ([web(), books(name="web")], "two datasets are named 'web'"),
        ([web(text_feild="x")], "dataset 1: there is no setting 'text_feild'"),
        ([web(), {"inputs": "corpus"}], "dataset 2: name"),
        ([web(text_field="body")], "'id', 'url', 'content'"),
        ([web(tokenizer_share=0.6), books(tokenizer_share=0.6)], "must add up to 1"),
        ([web(tokenizer_share=1), books()], "leaves nothing for the other"),
        ([web(repeat=0)], "leaves nothing for the training shards"),
        ([web(repeat=-1)], "dataset 1: repeat"),
        ([web(), books(quotes="none")], "dataset 'books': quotes would do nothing"),
        ([web(), books(inputs="nothing")], "no text to read in"),
    ]:
        configure(*datasets)
        assert message in tokmill.refused(*RUN)
    assert not OUT.exists()
