"""Opening our own files and other people's, against the tokenizers library."""

import codecs
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
from hypothesis import given, settings

from tests.conftest import ROOT
from tests.format_helpers import (
    AWKWARD,
    TEXTS,
    ask_tokenizers_1,
    corpus_sample,
    hub_file,
    ids_of,
    library,
    library_ids,
    train,
)
from tokenizer_core import Tokenizer, TokmillError, TokmillNotice
from tokenizer_core.formats.library import LibraryTokenizer
from tokenizer_core.text.dialects import PATTERNS

T5 = "google-t5/t5-small"
pytestmark = pytest.mark.filterwarnings("ignore:.*runs through the tokenizers library")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in ("bpe", "wordpiece", "unigram")}
    for name, folder in folders.items():
        train(algorithm=name).save(folder)
    return folders


def edited(original, folder, changes, name="tokenizer.json"):
    """A copy of the file, with the values at some dotted places replaced."""
    content = json.loads((original / name).read_bytes())
    for place, value in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in place.split("."))
        parent = content
        for step in steps:
            parent = parent[step]
        parent[last] = value(content) if callable(value) else value
    (folder / name).write_text(json.dumps(content))
    return folder / name


def adding(text, **flags):
    def tokens(content):
        first = content["added_tokens"][0]
        new = {"id": len(content["model"]["vocab"]), "content": text, "special": False, **flags}
        return [*content["added_tokens"], first | new]

    return {"added_tokens": tokens}


@pytest.mark.parametrize(
    ("name", "eos"),
    [
        ("openai-community/gpt2", "<|endoftext|>"),
        ("google-bert/bert-base-multilingual-cased", "[SEP]"),
        ("google-bert/bert-base-uncased", "[SEP]"),
    ],
)
def test_published_models_run_on_our_kernels(name, eos):
    peer, ours = library(hub_file(name)), Tokenizer.load(name)
    assert isinstance(ours, Tokenizer)
    assert (ours.vocab_size, ours.eos_id) == (peer.get_vocab_size(), peer.token_to_id(eos))

    @settings(max_examples=50)
    @given(TEXTS)
    def check(text):
        assert ours.encode(text) == peer.encode(text, add_special_tokens=False).ids

    check()
    texts = AWKWARD + corpus_sample(200)
    assert ids_of(ours, texts) == library_ids(peer, texts)
    peer.encode_special_tokens = False
    assert ours.encode_batch(AWKWARD, allow_special=True).to_list() == library_ids(peer, AWKWARD)


def test_a_file_that_needs_the_library_works_and_says_why(tmp_path):
    path = edited(Path(hub_file(T5)).parent, tmp_path, {"normalizer": {"type": "NFKD"}})
    with pytest.warns(TokmillNotice, match="library.*because its normalizer is of the kind NFKD"):
        peer, ours = library(path), Tokenizer.load(path)
    tmp_path /= "saved"
    texts = [text for text in AWKWARD if "<" not in text]
    assert (type(ours), ours.vocab_size, ours.eos_id) == (LibraryTokenizer, 32100, 1)
    assert ids_of(ours, texts) == library_ids(peer, texts)
    assert ours.encode("Hello world", eos=True) == peer.encode("Hello world").ids
    assert ours.decode_batch(ours.encode_batch(["Hello world", ""])).to_list() == [
        "Hello world",
        "",
    ]
    assert ours.eos_id not in ours.encode("a </s> b")
    assert ours.eos_id in ours.encode("a </s> b", allow_special=True)

    train().save(tmp_path)
    ours.save(tmp_path)
    for again in Tokenizer.load(tmp_path), pickle.loads(pickle.dumps(ours)):
        assert again.encode_texts(["Hi"], end_id=again.eos_id).ids.tolist() == peer.encode("Hi").ids
    with pytest.raises(TokmillError, match="id 32100 is out of range"):
        ours.decode([5, 32100])
    with pytest.raises(TokmillError, match="only encode and decode"):
        train(extend=tmp_path, add_tokens=5)


def test_the_wrapper_works_over_tokenizers_1(originals, tmp_path):
    path, text = originals["unigram"] / "tokenizer.json", "纽约 <|endoftext|> thing"
    [[(ids, _)]] = ask_tokenizers_1([(path, [text])])
    where = "import tokenizers; print(tokenizers.__path__[0], end='')"
    package = subprocess.check_output([os.environ["TOKMILL_TOKENIZERS_1"], "-I", "-c", where])
    (tmp_path / "tokenizers").symlink_to(os.fsdecode(package))
    script = f"""if True:
        import sys
        sys.path.insert(0, sys.argv[1])
        import tokenizers
        from tokenizer_core import Tokenizer
        ours = Tokenizer.load(sys.argv[2])
        ids = ours.encode({text!a})
        print(tokenizers.__version__[0], ids, ours.decode(ids) == {text!a}, ours.eos_id)
    """
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path, path], cwd=ROOT)
    assert printed.decode() == f"1 {ids} True {Tokenizer.load(originals['unigram']).eos_id}\n"


PATTERN = "pre_tokenizer.pretokenizers.0.pattern.Regex"
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
TRUNCATION = {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
PADDING = {"strategy": {"Fixed": 50}, "direction": "Right", "pad_to_multiple_of": None}
FRAMED = {
    "truncation": TRUNCATION,
    "padding": PADDING | {"pad_id": 0, "pad_type_id": 0, "pad_token": "x"},
}
HALF_THE_MERGES = {"model.merges": lambda content: content["model"]["merges"][::2]}


@pytest.mark.parametrize(
    ("kind", "changes", "native"),
    [
        ("bpe", {}, True),
        ("bpe", {"normalizer": {"type": "NFC"}}, True),
        ("bpe", {PATTERN: PATTERNS["llama3"], "model.ignore_merges": True} | HALF_THE_MERGES, True),
        ("bpe", {"pre_tokenizer": BYTE_LEVEL}, True),
        ("bpe", {"model.merges": lambda c: [" ".join(m) for m in c["model"]["merges"]]}, True),
        ("bpe", {"model.merges": lambda c: c["model"]["merges"] + c["model"]["merges"][:9]}, True),
        ("bpe", adding("New York"), True),
        ("bpe", adding("NEW York", normalized=True) | {"normalizer": {"type": "Lowercase"}}, True),
        ("bpe", FRAMED, True),
        ("bpe", adding("New York", lstrip=True), True),
        ("bpe", adding("aaa", single_word=True), True),
        ("bpe", adding("New York", id=9999), False),
        ("bpe", {"normalizer": {"type": "NFKC"}}, False),
        ("bpe", {"pre_tokenizer": BYTE_LEVEL | {"add_prefix_space": True}}, True),
        ("bpe", {"pre_tokenizer.pretokenizers.1.use_regex": True}, False),
        ("bpe", {PATTERN: r"\S+"}, False),
        ("bpe", {"model.end_of_word_suffix": "</w>"}, False),
        ("bpe", {"model.a_later_field": 1}, False),
        ("wordpiece", {}, True),
        ("wordpiece", {"model.max_input_chars_per_word": 3}, True),
        ("wordpiece", {"normalizer.normalizers.1.lowercase": True}, True),
        ("wordpiece", {"normalizer.normalizers.0.clean_text": False}, True),
        ("wordpiece", {"normalizer.normalizers.1.handle_chinese_chars": False}, False),
        ("wordpiece", {"model.continuing_subword_prefix": ""}, False),
        ("unigram", FRAMED, False),
    ],
)
def test_a_file_runs_here_only_if_it_is_understood(originals, tmp_path, kind, changes, native):
    path = edited(originals[kind], tmp_path, changes)
    ours, peer = Tokenizer.load(path), library(path)
    peer.no_truncation()
    peer.no_padding()
    assert isinstance(ours, Tokenizer) == native
    assert ids_of(ours, AWKWARD) == library_ids(peer, AWKWARD)
    ours.save(tmp_path / "saved")
    again = Tokenizer.load(tmp_path / "saved" / "tokenizer.json")
    assert (type(again), ids_of(again, AWKWARD)) == (type(ours), ids_of(ours, AWKWARD))


def test_a_special_token_that_is_a_word_stays_text(tmp_path):
    ours = train(algorithm="wordpiece", special_tokens=["EOS"])
    ours.save(tmp_path)
    assert Tokenizer.load(tmp_path / "tokenizer.json").encode("a EOS") == ours.encode("a EOS")


def test_every_way_to_name_a_model(tmp_path):
    ours, run = train(), tmp_path / "out" / "runs" / "1"
    ours.save(run / "model")
    (tmp_path / "out" / "latest").symlink_to(run)
    ours.export("hf", tmp_path / "hf")
    ours.export("hf", tmp_path / "marked")
    for path in (tmp_path / "marked").iterdir():
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes())
    models = ["out", "out/latest", "out/latest/model", "out/latest/model/tokmill.json", "hf"]
    for name in *models, "hf/tokenizer.json", "marked", "marked/tokenizer.json":
        assert Tokenizer.load(str(tmp_path / name)).model == ours.model


@pytest.mark.parametrize(
    ("files", "eos_id"),
    [
        ({}, None),  # The token is GPT-2's, but nothing says that it ends a text here.
        ({"tokenizer_config.json": {"eos_token": {"content": "<|endoftext|>"}}}, 0),
        ({"special_tokens_map.json": {"eos_token": "<|endoftext|>"}}, 0),
        ({"config.json": {"eos_token_id": 0}}, 0),
        ({"config.json": {"eos_token_id": 2}}, None),
        ({"tokenizer_config.json": {"eos_token": "!"}, "config.json": {"eos_token_id": 0}}, 1),
    ],
)
def test_the_end_token_is_what_the_files_say(originals, tmp_path, files, eos_id):
    edited(originals["bpe"], tmp_path, {})
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    assert Tokenizer.load(tmp_path).eos_id == eos_id


def test_only_a_hub_name_goes_to_the_hub(tmp_path, monkeypatch):
    asked = []

    def unreachable(name, **_):
        asked.append(name)
        raise OSError("no route")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    for path in "gpt2", "out/latest", "a/b/c", "./a/b", "/a/b", "a/tokenizer.json", Path("a/b"):
        with pytest.raises(TokmillError, match=r"no such file or folder\. A model"):
            Tokenizer.load(path)
    with pytest.raises(TokmillError, match=r"no route.*taken for a Hugging Face hub name"):
        Tokenizer.load("owner/name")
    assert asked == ["owner/name"]


def test_without_the_extra_the_error_names_it(originals, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(TokmillError, match=r"tokmill\[hf\]"):
        Tokenizer.load(originals["unigram"] / "tokenizer.json")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("tokmill.json", {"format_version": 99}, "Upgrade tokmill"),
        ("tokmill.json", {"merges.0.0": 10**6}, "an id that it does not have"),
        ("tokmill.json", {"merges.0.0": 1}, "does not spell"),
        ("tokmill.json", {"added_ids": [0]}, "listed twice"),
        ("tokmill.json", {"total_count": 10**400}, "total_count"),
        ("tokmill.json", {"rules.steps": ["lower"] * 9}, "normalising steps"),
        (
            "tokmill.json",
            {"rules.name": "raw", "word_end_id": 5, "byte_level": False, "unk_id": 0},
            "end-of-word",
        ),
        ("tokenizer.json", {"version": "9.0"}, "damaged, or unknown"),
        ("tokenizer.json", {"model.type": "Magic"}, "damaged, or unknown"),
        ("tokenizer.json", {"model.merges.0": ["no", "such"]}, "damaged, or unknown"),
        ("tokenizer.json", {"model.vocab.a": -1}, "damaged, or unknown"),
        ("tokenizer.json", {"model": None}, "not a tokenizer"),
    ],
)
def test_a_damaged_file_is_named(originals, tmp_path, name, changes, message):
    with pytest.raises(TokmillError, match=f"{name}: .*{message}"):
        Tokenizer.load(edited(originals["bpe"], tmp_path, changes, name))


@pytest.mark.parametrize("content", [b"", b'{"model": {', b"[]", b"[" * 10**5, pickle.dumps(print)])
def test_what_is_no_json_object_is_refused(tmp_path, content):
    (tmp_path / "tokenizer.json").write_bytes(content)
    with pytest.raises(TokmillError, match=r"tokenizer\.json: damaged"):
        Tokenizer.load(tmp_path)
