"""Tokenizers that come without a tokenizer.json, against the tools that wrote them."""

import codecs
import io
import json
import shutil
from base64 import b64decode, b64encode

import pytest
import sentencepiece
import tiktoken
from tiktoken.load import load_tiktoken_bpe
from tiktoken_ext import openai_public

from tests.format_helpers import AWKWARD, corpus_sample, export, ids_of, library, library_ids, train
from tests.published import published
from tokenizer_core import Tokenizer, TokmillError
from tokenizer_core.text.dialects import PATTERNS

pytestmark = pytest.mark.filterwarnings("ignore:.*runs through the tokenizers library")
slow = pytest.mark.slow
SPACED = [" a", "a ", "a  b", " " * 37 + "x", "\n\n  a\n ", "1 22 333333"]


@pytest.fixture(autouse=True)
def no_tiktoken_cache(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")


def without(*parts, count=50):
    texts = [*AWKWARD, *SPACED, *corpus_sample(count)]
    return [text for text in texts if not any(part in text for part in parts)]


def assert_saves(ours, folder, texts):
    """The library gives the same ids from the saved folder, and so does loading it again."""
    ours.save(folder)
    expected, again = ids_of(ours, texts), Tokenizer.load(folder / "tokenizer.json")
    assert library_ids(library(folder / "tokenizer.json"), texts) == expected
    assert (type(again), again.bos_id, again.eos_id) == (type(ours), ours.bos_id, ours.eos_id)
    assert ids_of(again, texts) == expected


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("mistral", "tokenizer.model"),
        pytest.param("mistral-v3", "tokenizer.model", marks=slow),
        pytest.param("t5", "spiece.model", marks=slow),
        pytest.param("xlm-r", "sentencepiece.bpe.model", marks=slow),
    ],
)
def test_a_published_sentencepiece_model(name, file, tmp_path):
    shutil.copy(published(name) / file, tmp_path)
    ours, peer = (
        Tokenizer.load(tmp_path),
        sentencepiece.SentencePieceProcessor(str(tmp_path / file)),
    )
    # The library, which we follow, applies a character map to marks in its own way.
    texts = without("<", *["\u0301", "\r", "\u200d"] * (name in ("t5", "xlm-r")), count=200)
    texts += ["a[REFERENCE_DOC_3]b [REFERENCE_DOC_19] c", "[REFERENCE_DOC_3] [INST]"]
    assert isinstance(ours, Tokenizer)
    assert ids_of(ours, texts) == peer.encode(texts)
    assert (ours.bos_id or -1, ours.eos_id) == (peer.bos_id(), peer.eos_id())
    assert ours.decode(peer.encode("Hello wide world")) == "Hello wide world"
    assert_saves(ours, tmp_path / "saved", texts)


@pytest.mark.parametrize(
    ("options", "native"),
    [
        ({}, True),
        ({"byte_fallback": True, "normalization_rule_name": "identity"}, True),
        ({"model_type": "bpe", "byte_fallback": True}, True),
        ({"model_type": "bpe"}, False),
        ({"add_dummy_prefix": False}, False),
        ({"user_defined_symbols": ["ing"], "model_type": "bpe"}, False),
        ({"remove_extra_whitespaces": False, "split_by_whitespace": False}, False),
        ({"remove_extra_whitespaces": False}, True),
        (
            {"model_type": "bpe", "byte_fallback": True, "remove_extra_whitespaces": False}
            | {"add_dummy_prefix": False, "user_defined_symbols": ["▁▁", "ing"]},
            True,
        ),
    ],
)
def test_a_model_that_sentencepiece_trained(options, native, tmp_path):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus_sample(60)[50:120]),
        model_writer=model,
        **{"vocab_size": 1100, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1},
        **options,
    )
    (tmp_path / "my.model").write_bytes(model.getvalue())
    ours = Tokenizer.load(tmp_path / "my.model")
    peer = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    texts = [text for text in without("<", "▁", "\u0301", "\r", "\u200d", "aaa") if text != "ing"]
    assert isinstance(ours, Tokenizer) == native
    assert ids_of(ours, texts) == peer.encode(texts)
    assert_saves(ours, tmp_path / "saved", texts)


@slow
@pytest.mark.parametrize(
    ("name", "dialect", "size", "eos_id"),
    [
        ("llama3-ranks", "llama3", 128256, 128001),
        ("llama4-ranks", "o200k", 202048, 200001),
        ("qwen3.5-ranks", "qwen3.5", 248047, 248044),
    ],
)
def test_a_published_rank_file(name, dialect, size, eos_id, tmp_path):
    ours, ranks = (
        Tokenizer.load(published(name)),
        load_tiktoken_bpe(str(*published(name).iterdir())),
    )
    peer = tiktoken.Encoding(
        name, pat_str=PATTERNS[dialect], mergeable_ranks=ranks, special_tokens={}
    )
    texts = without(count=200)
    assert (type(ours), ours.vocab_size, ours.eos_id) == (Tokenizer, size, eos_id)
    assert ids_of(ours, texts) == peer.encode_ordinary_batch(texts, num_threads=1)
    assert_saves(ours, tmp_path, texts)


@slow
def test_tekken(tmp_path):
    content = json.loads((published("tekken") / "tekken.json").read_bytes())
    ranks = {b64decode(t["token_bytes"]): t["rank"] + 1000 for t in content["vocab"][:130072]}
    pattern, texts = content["config"]["pattern"], without(count=200)
    peer = tiktoken.Encoding("tekken", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    ours = Tokenizer.load(published("tekken"))
    assert (ours.model.rules.dialect, ours.vocab_size, ours.eos_id) == ("tekken", 131072, 2)
    assert ids_of(ours, texts) == peer.encode_ordinary_batch(texts, num_threads=1)
    assert_saves(ours, tmp_path, texts)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """By format: a small model of ours, and the folder that it was exported to."""
    kinds = {"tiktoken": {}, "gpt2": {}, "bert": {"algorithm": "wordpiece", "lowercase": True}}
    kinds["sentencepiece"] = {"segmenter": "raw"}
    found = {
        name: (train(**chosen), tmp_path_factory.mktemp(name)) for name, chosen in kinds.items()
    }
    for name, (ours, folder) in found.items():
        export(ours, name, folder)
    return found


@pytest.mark.parametrize("format", ["tiktoken", "gpt2", "bert", "sentencepiece"])
@pytest.mark.parametrize("on_windows", [False, True])
def test_our_own_export_loads_again(exports, format, on_windows, tmp_path):
    ours, folder = exports[format]
    for file in folder.iterdir():
        content = file.read_bytes()
        if on_windows and file.suffix != ".model":
            content = codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n")
        (tmp_path / file.name).write_bytes(content)
    again, texts = Tokenizer.load(tmp_path), without("▁", "\u0301", "\uf900")
    assert (again.vocab_size, again.eos_id) == (ours.vocab_size, ours.eos_id)
    assert ids_of(again, texts) == ids_of(ours, texts)


def _tiktoken_s_pattern(name, monkeypatch):
    for loader in "load_tiktoken_bpe", "data_gym_to_mergeable_bpe_ranks":
        monkeypatch.setattr(openai_public, loader, lambda *_, **__: {})  # They would download.
    return getattr(openai_public, name)()["pat_str"]


@pytest.mark.parametrize(
    ("pattern", "dialect"),
    [
        *{"r50k_base": "gpt2", "cl100k_base": "llama3", "o200k_base": "o200k"}.items(),
        (PATTERNS["kimi"], "kimi"),
        (r"\w+|\s", None),
    ],
)
def test_a_rank_file_s_pattern_is_known_by_its_meaning(
    exports, pattern, dialect, tmp_path, monkeypatch
):
    if pattern.endswith("_base"):
        pattern = _tiktoken_s_pattern(pattern, monkeypatch)
    path = shutil.copy(exports["tiktoken"][1] / "tokenizer.tiktoken", tmp_path / "a.tiktoken")
    (tmp_path / "a.tiktoken.json").write_text(json.dumps({"pat_str": pattern}))
    ranks, ours = load_tiktoken_bpe(str(path)), Tokenizer.load(tmp_path)
    peer = tiktoken.Encoding("a", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    assert (ours.model.rules.dialect if isinstance(ours, Tokenizer) else None) == dialect
    texts = without() if dialect else SPACED
    assert ids_of(ours, texts) == peer.encode_ordinary_batch(texts, num_threads=1)


@pytest.mark.parametrize(
    "name", ["bert", "roberta", *(pytest.param(n, marks=slow) for n in ("gpt2", "qwen3-files"))]
)
def test_published_vocabulary_files_do_as_their_tokenizer_json(name, tmp_path):
    folder = tmp_path / name
    shutil.copytree(published(name), folder, ignore=shutil.ignore_patterns("tokenizer.json"))
    ours, peer = Tokenizer.load(folder), library(published(name) / "tokenizer.json")
    texts = [*without(), "a <mask> b<think>"]
    assert ids_of(ours, texts) == library_ids(peer, texts)
    peer.encode_special_tokens = False
    assert ours.encode_batch(texts, allow_special=True).to_list() == library_ids(peer, texts)
    assert_saves(ours, tmp_path / "saved", texts)
    assert library(tmp_path / "saved" / "tokenizer.json").encode("Hi").ids == peer.encode("Hi").ids


BYTES = b"".join(b"%s %d\n" % (b64encode(bytes([i])), i) for i in range(256))
VOCAB = b'{"a": 0, "b": 1, "ab": 2, "\\u0120": 3}'


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tokenizer.model": BYTES}, r"Write tokenizer\.model\.json beside it"),
        ({"tokenizer.model": BYTES + b"what\n"}, r"tokenizer\.model:257: not a token"),
        (
            {"a.tiktoken": BYTES[7:], "a.tiktoken.json": b'{"pat_str": "gpt2"}'},
            "some byte has none",
        ),
        ({"a.tiktoken": BYTES, "a.tiktoken.json": b"{}"}, 'no "pat_str"'),
        ({"tokenizer.model": b"\x0a\xff\xff"}, "neither a SentencePiece model"),
        ({"tokenizer.model": b""}, "neither a SentencePiece model"),
        ({"tokenizer.model": b"version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        ({"vocab.json": VOCAB}, r"needs its merges\.txt"),
        ({"vocab.json": VOCAB, "merges.txt": b"a b\nb a\n"}, r"merges\.txt:2: 'b a'"),
        ({"vocab.json": b'{"a": 0, "b": 1}', "merges.txt": b""}, "not byte-level"),
        ({"vocab.txt": b"some\nwords\n"}, r"not a tokenizer.*\[UNK\]"),
        ({"vocab.txt": b"[UNK]\na\n", "added_tokens.json": b'{"x": 1}'}, "of one model"),
        (
            {"vocab.txt": b"[UNK]\n", "tokenizer_config.json": b'{"added_tokens_decoder": 1}'},
            "damaged",
        ),
        ({"tekken.json": b'{"config": {}, "vocab": []}'}, "damaged"),
    ],
)
def test_what_cannot_be_loaded_says_why(files, message, tmp_path):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(TokmillError, match=message):
        Tokenizer.load(tmp_path)


def test_an_extension_may_be_in_capitals(tmp_path):
    (tmp_path / "VOCAB.TXT").write_text("[UNK]\ncat\n##s\n")
    assert Tokenizer.load(tmp_path / "VOCAB.TXT").encode("cats") == [1, 2]
