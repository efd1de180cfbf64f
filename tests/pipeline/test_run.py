import json
import os
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
import tokenizers

from tests.conftest import ROOT
from tests.pipeline.conftest import lines_of, outputs
from tokenizer_core import Tokenizer, open_shards
from tokenizer_core.runs.store import Store

CORPUS, OUT, LATEST = Path("corpus"), Path("out"), Path("out/latest")
RUN = ("run", CORPUS, "--out", OUT)


def manifest():
    return json.loads((LATEST / "manifest.json").read_text("utf-8"))


def shard_rows(folder=LATEST / "shards"):
    return pl.read_parquet(folder / "*.parquet").drop("dataset").rows()


def test_outputs_agree_with_plain_counting_and_with_tokenizers(tokmill):
    assert tokmill.computed(*RUN) == [2, 2, 1, 1, 2]
    lines = lines_of(CORPUS)
    segmented = pl.read_parquet(LATEST / "segmented/*.parquet").drop("dataset").rows()
    assert [(source, row, "".join(words)) for source, row, words in segmented] == lines
    counted = Counter(word for _, _, words in segmented for word in words)
    frequencies = pl.read_parquet(LATEST / "frequencies.parquet", columns=["word", "count"])
    assert frequencies.rows() == counted.most_common()
    peer = tokenizers.Tokenizer.from_file(str(LATEST / "model/tokenizer.json"))
    end = peer.token_to_id("<|endoftext|>")
    assert shard_rows() == [(s, row, [*peer.encode(text).ids, end]) for s, row, text in lines]
    assert open_shards(OUT).model_hash == manifest()["model"]["hash"]

    again = tokmill(*RUN)
    assert again.out.count(" 0 computed") == 5
    assert "too small for 32,000 tokens" in again.err and "/runs/flow-run/" in again.err
    assert len(list((OUT / "runs").iterdir())) == 1


@pytest.mark.parametrize(
    "settings",
    [
        ["--valid-fraction", 0.2, "--enable-sampling"],
        ["--algorithm", "word", "--subsample", 0.01, "--shuffle"],
    ],
)
def test_workers_and_chunk_size_change_nothing(tokmill, settings):
    tokmill.json(*RUN, *settings, "--workers", 1)
    small = tokmill.computed("run", CORPUS, "--out", "b", *settings, "--chunk-size", 150)
    assert small[0] > 20
    assert outputs(Path("b")) == outputs(OUT)
    assert "decoded against the text" in tokmill("verify", "b").out


def test_only_what_a_change_reaches_is_computed(tokmill):
    tokmill.json(*RUN)
    changed = tokmill.json(*RUN, "--vocab-size", 300)
    assert [stage["computed"] for stage in changed["stages"].values()] == [0, 0, 0, 1, 2]
    assert changed["ids_changed"]

    text = CORPUS / "en.txt"
    before = text.stat()
    text.write_bytes(text.read_bytes().replace(b"miller", b"rillem"))
    os.utime(text, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert tokmill.computed(*RUN)[:2] == [1, 1]
    assert " rillem" in pl.read_parquet(LATEST / "frequencies.parquet")["word"]

    text.rename(CORPUS / "renamed.txt")
    assert tokmill.computed(*RUN)[:2] == [1, 1]
    assert {row[0] for row in shard_rows()} == {"renamed.txt", "zh.txt"}
    (CORPUS / "renamed.txt").unlink()
    assert tokmill.computed(*RUN)[:2] == [0, 0]


def test_a_dictionary_counts_by_its_content(tokmill):
    words = Path("words.dict")
    for word, computed in ("老磨坊主", 2), ("老磨坊主", 0), ("在纽约", 2):
        words.write_text(f"{word} 999999\n", "utf-8")
        assert tokmill.computed(*RUN, "--user-dict", words)[0] == computed
        assert word in pl.read_parquet(LATEST / "frequencies.parquet")["word"]


def test_damage_is_named_then_mended_in_every_run(tokmill):
    first = Path(tokmill.json(*RUN, "--vocab-size", 300)["run"])
    tokmill.json(*RUN)
    whole = outputs(OUT)
    os.truncate(LATEST / "segmented/000001.parquet", 100)
    os.truncate(LATEST / "model/tokmill.json", 10)
    (LATEST / "frequencies.parquet").unlink()
    shard = LATEST / "shards/train-000000.parquet"
    shard.write_bytes(shard.read_bytes()[::-1])
    faults = tokmill.refused("verify", OUT)
    for part in "000001.parquet: has 100", "tokmill.json", "parquet: missing", "has changed":
        assert part in faults
    assert "000001.parquet" in tokmill.refused("verify", first)

    assert tokmill.computed(*RUN) == [1, 0, 0, 0, 1]
    assert outputs(OUT) == whole
    assert [tokmill("verify", run).code for run in (OUT / "runs").iterdir()] == [0, 0, 0]


def test_verify_finds_shards_that_are_not_the_text(tokmill):
    tokmill.json(*RUN)
    record, names = manifest(), [f"shards/train-00000{n}.parquet" for n in (0, 1)]
    for old, new in (names[0], "spare"), (names[1], names[0]), ("spare", names[1]):
        (LATEST / old).rename(LATEST / new)
        record["files"][new] = record["files"].pop(old)
    (LATEST / "manifest.json").write_text(json.dumps(record))
    assert "document 0 does not decode to en.txt:1" in tokmill.refused("verify", OUT)


def test_a_stage_runs_again_from_what_was_stored(tokmill):
    partial = tokmill.json(*RUN, "--vocab-size", 300, "--until", "count")
    assert list(partial["stages"]) == ["segment", "count"]
    assert (Path(partial["run"]) / "frequencies.parquet").exists() and not LATEST.exists()
    assert tokmill.computed("stage", "segment", "--out", OUT) == [2, 0, 1, 1, 2]
    CORPUS.rename("gone")
    assert tokmill.computed("stage", "count", "--out", OUT) == [0, 2, 0, 0, 0]
    assert tokmill.computed("stage", "train", "--out", OUT) == [0, 0, 0, 1, 0]
    assert Tokenizer.load(OUT).vocab_size == 300
    assert tokmill.computed("stage", "train", "--out", OUT, "--vocab-size", 280) == [0, 0, 0, 1, 2]
    assert "no such file" in tokmill.refused("stage", "segment", "--out", OUT)


def test_refusals_leave_latest_alone(tokmill):
    tokmill.json(*RUN)
    latest = LATEST.resolve()
    Path("blank.txt").write_text("\n\n")
    Path("[bold]\x1b.txt").write_bytes(b"fine\n\xd6\xd0\n")
    Path("nothing").mkdir()
    for arguments, message in [
        (["absent"], "absent: no such file"),
        (["nothing"], "no text"),
        (["blank.txt"], "no text"),
        (["[bold]\x1b.txt"], "[bold]\\x1b.txt:2: not UTF-8"),
        ([CORPUS, "--vocab-size", 200], "at least 257"),
        ([CORPUS, "--end-token", "<eot>"], "not a token"),
        ([CORPUS, "--valid-fraction", 0.999999], "no words to count"),
    ]:
        assert message in tokmill.refused("run", *arguments, "--out", OUT)
    with Store(OUT).lock():
        assert "in use by another run" in tokmill.refused(*RUN)
        assert "in use by another run" in tokmill.refused("clean", OUT)
    assert LATEST.resolve() == latest


@pytest.mark.parametrize("out", ["corpus/out", "corpus", "."])
def test_outputs_are_never_read_as_input(tokmill, out):
    tokmill.json("run", CORPUS, "--out", out)
    assert tokmill.computed("run", CORPUS, "--out", out) == [0] * 5


def test_the_manifest_accounts_for_every_document(tokmill):
    records = ['{"text": "one two"}', "{broken", '{"text": ""}', *['{"text": "three"}'] * 6, "{}"]
    (CORPUS / "more.jsonl").write_text("\n".join(records))
    (CORPUS / "photo.png").write_bytes(b"\x89PNG")
    told = tokmill(*RUN, "--on-error", "skip", "--chunk-size", 100).err
    assert "more.jsonl:2: skipped" in told and "Passed over 1 file: photo.png" in told
    inputs = manifest()["inputs"]
    accounts = [(i["source"], i["read"], i["empty"], i["skipped"]) for i in inputs]
    assert accounts == [("en.txt", 19, 1, 0), ("more.jsonl", 7, 1, 2), ("zh.txt", 20, 1, 0)]
    assert [problem["line"] for problem in inputs[1]["problems"]] == [2, 10]


def test_a_word_corpus_says_what_it_lost(tokmill):
    Path("a.txt").write_text("the cat saw the dog\nthe cat ran\n")
    Path("stop.list").write_text("the\n")
    words = ("run", "a.txt", "--out", OUT, "--algorithm", "word")
    tokmill.json(*words)
    summary = tokmill(*words, "--stop-words", "stop.list", "--min-freq", 2).out
    assert "60.00% <unk>, 3 words dropped (37.50%)" in summary
    assert summary.startswith("segment    0 computed")
    assert [ids for _, _, ids in shard_rows()] == [[1, 0, 0], [1, 0]]


def test_validation_text_is_kept_out_of_training(tokmill):
    tokmill.json(*RUN, "--valid-fraction", 0.3, "--vocab-size", 400)
    held_out = {row[:2] for row in shard_rows(LATEST / "valid")}
    rest = [text for *place, text in lines_of(CORPUS) if tuple(place) not in held_out]
    assert 0 < len(rest) == len(shard_rows()) < 39
    assert Tokenizer.load(OUT).model == Tokenizer.train(pl.Series(rest), vocab_size=400).model


def test_training_from_a_count_table(tokmill):
    Path("t.tsv").write_text("low\t5\nlower\t2\nnewest\t6\nwidest\t3\n")
    table = ("--counts", "t.tsv", "--out", OUT, "--vocab-size", 259)
    run = Path(tokmill.json("run", *table)["run"])
    assert Tokenizer.load(run).tokenize("est") == ["est"] and not LATEST.exists()
    assert tokmill.computed("run", CORPUS, *table) == [2, 0, 0, 0, 2]


def test_an_existing_tokenizer_encodes_and_is_not_trained(tokmill):
    lines = lines_of(CORPUS)
    for model in tokenizers.ByteLevelBPETokenizer(), tokenizers.SentencePieceUnigramTokenizer():
        texts = [text for _, _, text in lines]
        model.train_from_iterator(texts, 600, special_tokens=["<end>"], show_progress=False)
        model.save("theirs.json")
        given = ("run", CORPUS, "--out", type(model).__name__, "--tokenizer", "theirs.json")
        assert "names no end-of-text token" in tokmill.refused(*given)
        assert "not a token" in tokmill.refused(*given, "--end-token", "<ned>")
        assert not Path(given[3]).exists()
        assert tokmill.computed(*given, "--end-token", "<end>") == [0, 2]
        expected = [[*model.encode(text).ids, 0] for text in texts]
        assert [ids.tolist() for ids in open_shards(given[3])] == expected
        assert tokmill("verify", given[3]).code == 0


@pytest.mark.parametrize(
    "model",
    [
        tokenizers.models.WordLevel({"<end>": 0, "?": 1, "a": 2}, unk_token="?"),
        tokenizers.models.Unigram([("<end>", 0.0), ("?", 0.0), ("a", -1.0)], unk_id=1),
    ],
)
def test_unknown_ids_are_counted_where_the_library_encodes(tokmill, model):
    theirs = tokenizers.Tokenizer(model)
    theirs.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    theirs.save("theirs.json")
    Path("few.txt").write_text("a b a\nc d\n")
    given = ("run", "few.txt", "--out", OUT, "--tokenizer", "theirs.json", "--end-token", "<end>")
    counts = tokmill.json(*given)["counts"]
    assert (counts["tokens"], counts["unknown"]) == (5, 3)


def test_config_paths_are_relative_to_it_and_flags_win(tokmill):
    tokmill.json("run", "--config", ROOT / "data/tokmill.toml", "--out", OUT)
    assert Tokenizer.load(OUT).vocab_size == 500
    config = CORPUS / "my.toml"
    config.write_text('inputs = "e*.txt"\r\nout = "o"\r\nvocab-size = 300\r\n', "utf-16")
    assert tokmill.json("run", "--config", config, "--vocab-size", 270)["counts"]["documents"] == 19
    assert Tokenizer.load(CORPUS / "o").vocab_size == 270
    config.write_text("vocab_sise = 300")
    assert "my.toml: there is no setting 'vocab_sise'. Did you mean 'vocab_size'?" in (
        tokmill.refused(*RUN, "--config", config)
    )
