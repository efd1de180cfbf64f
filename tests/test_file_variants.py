"""The ways in which a tokenizer.json treats spaces and added tokens, against the library."""

import json
import random

import pytest
import tokenizers

from tests.format_helpers import library_ids, train
from tests.published import published
from tokenizer_core import Tokenizer
from tokenizer_core.formats.library import LibraryTokenizer
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.dialects import PATTERNS
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for

pytestmark = pytest.mark.filterwarnings("ignore::tokenizer_core.errors.TokmillNotice")
PARTS = [
    " ",
    " ",
    "  ",
    "\n",
    "\u3000",
    "▁",
    "the",
    "The",
    "x",
    "_",
    "12",
    "纽约",
    "<a>",
    "<B>",
    "<b>",
]
DRAW = random.Random(0)
TEXTS = ["".join(DRAW.choices(PARTS, k=DRAW.choice([0, 1, 2, 3, 5, 40]))) for _ in range(600)]


def metaspace(scheme, split=True):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


def replace(kind, pattern, content):
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def in_turn(*normalisers):
    return {"type": "Sequence", "normalizers": list(normalisers)}


MARKS, LOWER = replace("String", " ", "▁"), {"type": "Lowercase"}
SQUEEZE = in_turn(replace("String", "▁", " "), replace("Regex", " {2,}", " "))
BYTES = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
# The kind of model, its normaliser and its splitter.
SPACES = {
    "llama2": ("bpe", in_turn({"type": "Prepend", "prepend": "▁"}, MARKS), None),
    "gemma": ("bpe", MARKS, None),
    "mistral": ("bpe", None, metaspace("first", split=False)),
    "always": ("bpe", LOWER, metaspace("always")),
    "never": ("unigram", None, metaspace("never")),
    "squeezed": ("unigram", SQUEEZE, metaspace("always")),
    "prefix space": ("bytes", LOWER, BYTES),
}
FLAGS = ["", "lstrip", "rstrip", "single_word", "lstrip rstrip single_word"]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    texts = ["the thing  and   the other 12 x_x 纽约 the"] * 5
    raw = {"segmenter": "raw", "space_runs": True}
    kinds = {"bytes": {}, "bpe": raw, "unigram": raw | {"algorithm": "unigram"}}
    contents = {}
    for name, chosen in kinds.items():
        train(texts, **chosen).save(folder := tmp_path_factory.mktemp(name))
        contents[name] = json.loads((folder / "tokenizer.json").read_bytes())
    return contents


def assert_as_the_library(content, folder, texts=TEXTS):
    (folder / "tokenizer.json").write_text(json.dumps(content))
    ours, peer = Tokenizer.load(folder), tokenizers.Tokenizer.from_str(json.dumps(content))
    assert isinstance(ours, Tokenizer), ours.notices
    expected = library_ids(peer, texts)
    assert ours.encode_batch(texts, allow_special=True).to_list() == expected
    as_text = LibraryTokenizer(content, "the judge", "").encode_batch(texts).to_list()
    assert ours.encode_batch(texts).to_list() == as_text == list(map(ours.encode, texts))
    # What we write from the model alone, without the file's own spelling of its sections.
    bare = ours.model.model_copy(update={"companions": type(ours.model.companions)()})
    Tokenizer(bare).export("hf", folder / "bare")
    written = tokenizers.Tokenizer.from_file(str(folder / "bare" / "tokenizer.json"))
    assert library_ids(written, texts) == expected
    return ours


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("spaces", SPACES)
def test_spaces_and_the_flags_of_added_tokens(originals, spaces, normalized, tmp_path):
    kind, normaliser, splitter = SPACES[spaces]
    content = originals[kind] | {"normalizer": normaliser, "pre_tokenizer": splitter}
    content["decoder"], size = None, len(content["model"]["vocab"])
    for names in FLAGS:
        flags = {flag: flag in names for flag in ("lstrip", "rstrip", "single_word")}
        added = [
            {"id": size + i, "content": text, "special": bool(i), "normalized": normalized, **flags}
            for i, text in enumerate(["<a>", "<B>"])
        ]
        (folder := tmp_path / f"with {names}").mkdir()
        changed = content | {"added_tokens": content["added_tokens"] + added}
        if normalized and "strip" in names and kind != "bytes":
            (folder / "tokenizer.json").write_text(json.dumps(changed))
            assert "tells ▁ from a space" in Tokenizer.load(folder).notices[0]
        else:
            assert_as_the_library(changed, folder)


def test_a_token_added_to_llama_2_is_found_with_no_space_before_it(tmp_path):
    ours = train(["the thing"], extend=published("llama2"), added_tokens=["<a>", "x (y"])
    ours.save(tmp_path)
    texts = [text for text in [*TEXTS, "ax (y"] if text != "<a>"]
    again = Tokenizer.load(tmp_path / "tokenizer.json")
    expected = library_ids(tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")), texts)
    assert ours.tokenize("the<a>") == ["▁the", "<a>"]
    assert ours.encode_batch(texts).to_list() == expected == again.encode_batch(texts).to_list()


@pytest.mark.parametrize(
    ("dialect", "old", "new"),
    [
        ("qwen2", r"\r\n", "\r\n"),
        ("llama3", "(?i:'s|'t|'re|'ve|'m|'ll|'d)", "'(?i:[sdmt]|ll|ve|re)"),
        ("llama3", r"]?\p{L}+", r"]?+\p{L}++"),
        ("o200k", r"\s*[\r\n]+", r"\s*[\r\n]"),
    ],
)
def test_a_pattern_in_another_spelling(originals, dialect, old, new, tmp_path):
    pattern = {"Regex": PATTERNS[dialect].replace(old, new)}
    assert old in PATTERNS[dialect]
    split = {"type": "Split", "pattern": pattern, "behavior": "Removed", "invert": True}
    steps = [split, BYTES | {"add_prefix_space": False, "use_regex": False}]
    content = originals["bytes"] | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}
    assert assert_as_the_library(content, tmp_path).model.rules.dialect == dialect


@pytest.mark.parametrize("layout", [{"indent": 2}, {"sort_keys": True}, {"ensure_ascii": False}])
@pytest.mark.parametrize("spaced", [False, True])
def test_merges_with_quotes_and_backslashes_in_any_layout(layout, spaced, tmp_path):
    ours = train(['\\\\" "\\ \\" ]}} ","纽约'] * 3)
    ours.save(tmp_path)
    content = json.loads((tmp_path / "tokenizer.json").read_bytes())
    if spaced:
        content["model"]["merges"] = list(map(" ".join, content["model"]["merges"]))
    (tmp_path / "tokenizer.json").write_text(json.dumps(content, **layout), "utf-8")
    assert Tokenizer.load(tmp_path / "tokenizer.json").model == ours.model


@pytest.mark.slow
def test_a_character_map_on_every_character():
    normaliser = tokenizers.Tokenizer.from_file(str(published("t5") / "tokenizer.json")).normalizer
    charsmap = Tokenizer.load(published("t5")).model.rules.charsmap
    splitter = splitter_for(Rules(name="raw", steps=("charsmap",), charsmap=charsmap))
    chars = map(chr, [*range(0xD800), *range(0xE000, 0x20000), *range(0xE0000, 0xE1000)])
    texts = [f"ª{c}ª\u0301 {c}\u0301 e{c}{c}\r{c}\n\u0600{c}" for c in chars]
    found = splitter.normalised(Strings.from_texts(texts)).to_arrow().to_pylist()
    assert found == list(map(normaliser.normalize_str, texts))
