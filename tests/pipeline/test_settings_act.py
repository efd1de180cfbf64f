"""Every setting changes what a run makes, or is refused: under each way to get a model, and for
each format of input.

A refusal is quick, and a whole run is not. So the plain tests run one case in eight of those that
are accepted, and the slow ones run them all.
"""

import json
import random
import shutil
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from tokenizer_core.runs.preparing import prepare
from tokenizer_core.settings.config import anchored, settings_of
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.text.learning import learn
from tokenizer_core.text.learnt_file import LearntFile
from tokmill import Settings, Tokenizer, TokmillError

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")

CHARS = {"alphabet": "chars", "segmenter": "whitespace"}
WORD, SAMPLING = {"algorithm": "word"}, {"enable_sampling": True}
# For each setting: a value, and what else it needs in order to mean anything.
CASES = {
    "algorithm": ("unigram", {}),
    "segmenter": ("pattern", {}),
    "pattern": ("gpt2", {}),
    "single_digits": (True, {"segmenter": "raw"}),
    "space_runs": (True, {"segmenter": "raw"}),
    "vocab_size": (300, {}),
    "lowercase": (True, {}),
    "normal_form": ("nfkc", {}),
    "strip_accents": (True, {}),
    "user_dict": ("user.dict", {}),
    "main_dict": ("user.dict", {}),
    "hmm": (False, {}),
    "segmenter_model": ("learnt.json", WORD),
    "word_list_encoding": ("big5", {"user_dict": "user.dict"}),
    "min_freq": (3, {}),
    "stop_words": (["stop.list"], WORD),
    "drop_punctuation": (True, WORD),
    "min_length": (2, WORD),
    "keep_spaces": (True, {"algorithm": "char"}),
    "subsample": (0.001, WORD),
    "seed": (5, {}),
    "special_tokens": (["<tool>"], {}),
    "added_tokens": (["the mill"], {}),
    "unk_token": ("<what>", {}),
    "bos_token": ("<go>", {}),
    "eos_token": ("<stop>", {}),
    "pad_token": ("<fill>", {}),
    "spare_tokens": (3, {}),
    "chat_template": ("chatml", {}),
    "alphabet": ("chars", {}),
    "word_end": ("</w>", CHARS),
    "byte_fallback": (True, CHARS),
    "character_coverage": (0.8, CHARS),
    "max_token_length": (2, {}),
    "criterion": ("frequency", {"algorithm": "wordpiece"}),
    "min_gain": (20, {"algorithm": "wordpiece"}),
    "keep_share": (0.95, {"algorithm": "unigram", "vocab_size": 560}),
    "phrase_share": (0.9, {"vocab_size": 400}),
    "superword_share": (0.3, {}),
    "ban_tokens": (["ban.list"], {}),
    "add_tokens": (7, {}),
    "enable_sampling": (True, {}),
    "alpha": (0.9, SAMPLING),
    "nbest_size": (1, SAMPLING | {"algorithm": "unigram"}),
    "shard_format": ("megatron", {}),
    "end_token": ("a", {}),
    "shard_size": (200, {}),
    "shuffle": (True, {}),
    "bos": (True, {}),
    "allow_special": (True, {}),
    "word_tables": (True, {}),
    "dedup": ("exact", {}),
    "valid_fraction": (0.3, {}),
    "until": ("count", {}),
    "counts": ("other.tsv", {}),
    "tokenizer": ("other", {}),
    "extend": ("other", {"add_tokens": 5}),
    "shrink": ("other", {"vocab_size": 265}),
    "datasets": ([{"name": "more", "inputs": ["more.txt"], "repeat": 2}], {}),
    "inputs": (["corpus", "more.txt"], {}),
}
READING = {
    "format": "tsv",
    "encoding": "windows-1252",
    "document": "file",
    "text_field": ["title"],
    "keep_fields": ["title"],
    "header": False,
    "quotes": "none",
    "chunk_size": 100,
}
# These change how a run goes, or act only on input that calls for them. Each has its own tests.
ELSEWHERE = {
    *("out", "workers", "dask", "publish", "memory", "on_error"),
    *("keep_model", "retrain", "allow_shrinking"),
}
SOURCES = {
    "trained": {},
    "counts": {"counts": "counts.tsv"},
    "counts alone": {"counts": "counts.tsv", "inputs": []},
    "imported": {"tokenizer": "base"},
    "extended": {"extend": "base", "add_tokens": 20},
    "shrunk": {"shrink": "base", "vocab_size": 275},
    "kept": {"keep_model": True},
}
FORMATS = ["txt", "jsonl", "json", "csv", "tsv", "parquet", "arrow", "xlsx"]
ONE_IN = [8, pytest.param(1, marks=pytest.mark.slow)]


class Bench:
    def __init__(self, tokmill, one_in, seed):
        self.tokmill, self.one_in, self.draw = tokmill, one_in, random.Random(seed)
        self.made, self.is_kept = {}, False

    def fresh(self, settings):
        """Each run has a folder as the first one found it."""
        shutil.rmtree("out/runs", ignore_errors=True)
        Path("out/latest").unlink(missing_ok=True)
        if self.is_kept:
            shutil.copytree("kept/runs", "out/runs")
        return {"inputs": ["corpus"], "out": "out"} | settings

    def is_refused(self, settings):
        try:
            prepare(settings_of(anchored(self.fresh(settings), Path.cwd()))).close()
        except TokmillError:
            return True
        return False

    def files(self, settings):
        """The hash of each output, or None if the run stops with a message."""
        if (key := json.dumps(settings)) not in self.made:
            self.made[key] = None
            lines = (f"{name} = {as_toml(value)}" for name, value in self.fresh(settings).items())
            Path("case.toml").write_text("\n".join(lines))
            outcome = self.tokmill("run", "--config", "case.toml", "--json")
            assert "TOKMILL_DEBUG" not in outcome.err
            if not outcome.code:
                manifest = Path(json.loads(outcome.out)["run"], "manifest.json")
                self.made[key] = json.loads(manifest.read_bytes())["files"]
        return self.made[key]

    def ignores(self, name, value, others):
        changed = others | {name: value}
        if self.is_refused(changed) or self.draw.randrange(self.one_in):
            return False
        return self.files(changed) is not None and self.files(changed) == self.files(others)


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(one)}" for key, one in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def test_no_setting_is_without_a_case():
    assert {*CASES, *READING, *ELSEWHERE} >= set(Settings.model_fields)
    assert {*READING, "on_error"} == set(ReadingSettings.model_fields)


@pytest.mark.parametrize("one_in", ONE_IN)
@pytest.mark.parametrize("source", SOURCES)
def test_each_setting_acts_or_is_refused_with_each_kind_of_model(tokmill, source, one_in):
    Path("corpus/odd.txt").write_text("Café Ａ１ 赵小禾说\tthe mill<|endoftext|>\n" * 3, "utf-8")
    Path("more.txt").write_text("More text.\n")
    Path("user.dict").write_text("在纽约 9999999\n", "utf-8")
    Path("ban.list").write_text("e\n的\n纽\n", "utf-8")
    LearntFile(weights=learn([["赵小", "禾说"], ["在纽", "约"]]).learnt).write(Path("learnt.json"))
    Path("stop.list").write_text("the\n")
    words = [
        *Path("corpus/en.txt").read_text().split(),
        "Café",
        "Ａ１",
        "纽约",
        *map(chr, range(0x4E00, 0x4F00)),
    ]
    Path("counts.tsv").write_text(
        "".join(f"{w}\t{n % 3 + 1}\n" for n, w in enumerate(words)), "utf-8"
    )
    Path("other.tsv").write_text("low\t5\n")
    for name, size in ("base", 280), ("other", 270):
        Tokenizer.train([Path("corpus")], vocab_size=size).save(name)
    bench = Bench(tokmill, one_in, source)
    if source == "kept":
        tokmill.json("run", "corpus", "--out", "kept")
        bench.is_kept = True
    assert bench.files(SOURCES[source])
    cases = CASES | {name: (value, {}) for name, value in READING.items() if name != "chunk_size"}
    given = SOURCES[source]
    if source == "counts alone":  # With no text for jieba to cut, the default is `pattern`.
        cases["segmenter"] = ("whitespace", {"alphabet": "chars"})
    assert [
        n for n, (value, needs) in cases.items() if bench.ignores(n, value, given | needs)
    ] == []


@pytest.mark.parametrize("one_in", ONE_IN)
def test_each_reading_setting_acts_or_is_refused_with_each_format(tokmill, one_in):
    frame = pl.DataFrame({"title": ["A", "B"] * 9, "text": ['Café, "the" mill', "纽约"] * 9})
    Path("a.txt").write_text("\n".join(frame["title"] + "\t" + frame["text"]), "utf-8")
    frame.write_ndjson("a.jsonl")
    frame.write_json("a.json")
    frame.write_csv("a.csv")
    frame.write_csv("a.tsv", separator="\t")
    frame.write_parquet("a.parquet")
    frame.write_ipc("a.arrow")
    book = openpyxl.Workbook()
    for row in frame.columns, *frame.rows():
        book.active.append(row)
    book.save("a.xlsx")
    bench = Bench(tokmill, one_in, 0)
    ignored = [
        (kind, name)
        for kind in FORMATS
        for name, value in READING.items()
        if bench.ignores(
            name,
            "text" if name == "format" and kind != "txt" else value,
            {"inputs": [f"a.{kind}"], "until": "segment"},
        )
    ]
    assert ignored == []
