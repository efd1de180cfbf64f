"""Every export against the tool that it is for."""

import json
import subprocess
import sys

import pytest
import sentencepiece
import tiktoken
from hypothesis import given, settings
from tiktoken.load import load_tiktoken_bpe
from transformers import AutoTokenizer

from tests.conftest import ROOT
from tests.format_helpers import (
    AWKWARD,
    TEXTS,
    ask_tokenizers_1,
    corpus_sample,
    export,
    hub_file,
    ids_of,
    library,
    library_ids,
    train,
)
from tokenizer_core import Tokenizer, TokmillError
from tokmill.__main__ import invoke

CHARS, RAW = {"alphabet": "chars"}, {"segmenter": "raw"}
UNIGRAM, WORDPIECE, WORD = ({"algorithm": name} for name in ("unigram", "wordpiece", "word"))
ADDED = {"added_tokens": ["New York", "纽约", "ing."]}
FOLDED = {"lowercase": True, "strip_accents": True}
MODELS = {
    "bpe": {},
    "bpe-folded": FOLDED | ADDED,
    "bpe-nfkc": {"normal_form": "nfkc"},
    "bpe-whitespace": {"segmenter": "whitespace"},
    "bpe-special": {"special_tokens": ["EOS", "<unk>"]},
    "chars": CHARS | {"character_coverage": 0.99},
    "chars-unk": CHARS | {"segmenter": "punctuation"},
    "chars-raw": RAW,
    "unigram": UNIGRAM | {"special_tokens": ["EOS"]},
    "unigram-raw": UNIGRAM | RAW,
    "unigram-raw-folded": UNIGRAM | RAW | FOLDED,
    "wordpiece": WORDPIECE,
    "wordpiece-folded": WORDPIECE | FOLDED | ADDED,
    "wordpiece-whitespace": WORDPIECE | {"segmenter": "whitespace"},
    "word": WORD | {"segmenter": "punctuation"},
    "word-pattern": WORD | {"segmenter": "pattern"},
    "char": {"algorithm": "char"},
}
# What an export may name as beyond the other tool, and the parts of our texts that this covers.
LIMITS = {
    "holds ▁": ["▁"],
    "Unicode added": ["\U0001f16c"],
    "reserved token": ["<0x", "<unk>", "<|endoftext|>", "[UNK]", "[CLS]"],
}


def within(said, texts):
    barred = [part for limit, parts in LIMITS.items() if limit in said for part in parts]
    return [text for text in texts if not any(part in text for part in barred)]


def in_tiktoken(folder):
    arguments = json.loads((folder / "tokenizer.tiktoken.json").read_bytes())
    ranks = load_tiktoken_bpe(str(folder / "tokenizer.tiktoken"))
    return tiktoken.Encoding("ours", mergeable_ranks=ranks, **arguments)


def in_sentencepiece(folder):
    return sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))


@pytest.fixture(autouse=True)
def no_tiktoken_cache(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """By name: a small model, the folder of its hf export, and what the export said."""
    found = {}
    for name, chosen in MODELS.items():
        ours, folder = train(**chosen), tmp_path_factory.mktemp(name)
        found[name] = ours, folder, export(ours, "hf", folder)
    return found


@pytest.mark.parametrize("name", MODELS)
def test_tokenizers_and_transformers_give_our_ids(exported, name):
    ours, folder, said = exported[name]
    texts, auto = within(said, AWKWARD), AutoTokenizer.from_pretrained(folder)
    expected = ids_of(ours, texts)
    assert library_ids(library(folder / "tokenizer.json"), texts) == expected
    assert auto(texts).input_ids == expected
    assert ids_of(Tokenizer.load(folder), texts) == expected
    assert (len(auto), auto.bos_token_id, auto.eos_token_id, auto.unk_token_id) == (
        (ours.vocab_size, ours.bos_id, ours.eos_id, ours.unk_id)
    )
    if "folded" not in name and name != "wordpiece-whitespace":
        assert auto.batch_decode(expected) == ours.decode_batch(expected).to_list()


def test_tokenizers_1_gives_our_ids(exported):
    jobs = [(at / "tokenizer.json", within(said, AWKWARD)) for _, at, said in exported.values()]
    for name, (_, texts), answers in zip(exported, jobs, ask_tokenizers_1(jobs), strict=True):
        assert [ids for ids, _ in answers] == ids_of(exported[name][0], texts), name


@pytest.mark.parametrize("name", ["bpe", "bpe-special", "chars", "unigram", "word", "char"])
def test_these_hold_on_any_text(exported, name):
    ours, folder, said = exported[name]
    peer = library(folder / "tokenizer.json")

    @settings(max_examples=40)
    @given(TEXTS)
    def check(text):
        assert peer.encode(text).ids == ours.encode(text)

    assert not said
    check()


@pytest.mark.parametrize(
    ("name", "text", "limit"),
    [
        ("chars-raw", "a▁b", "▁"),
        ("bpe-nfkc", "\U0001f16c", "Unicode"),
        ("wordpiece-whitespace", "[CLS]", r"[CLS]"),
        ("unigram-raw", "<0xE7>", "reserved token (<0x"),
    ],
)
def test_an_input_that_differs_is_named(exported, name, text, limit):
    ours, folder, said = exported[name]
    assert library(folder / "tokenizer.json").encode(text).ids != ours.encode(text)
    assert limit in said


@pytest.mark.parametrize("name", ["bpe", "bpe-special"])
def test_tiktoken_gives_our_ids(exported, name, tmp_path):
    ours = exported[name][0]
    assert not export(ours, "tiktoken", tmp_path)
    peer = in_tiktoken(tmp_path)

    @settings(max_examples=50)
    @given(TEXTS)
    def check(text):
        assert peer.encode_ordinary(text) == ours.encode(text)
        assert peer.encode(text, allowed_special="all") == ours.encode(text, allow_special=True)

    check()
    assert (peer.n_vocab, peer.eot_token) == (ours.vocab_size, ours.eos_id)


@pytest.mark.parametrize("chosen", [RAW, RAW | UNIGRAM, RAW | {"added_tokens": ["纽约", "aaa"]}])
def test_sentencepiece_gives_our_ids(chosen, tmp_path):
    ours = train(bos_token="<s>", **chosen)
    assert "▁" in export(ours, "sentencepiece", tmp_path)
    peer = in_sentencepiece(tmp_path)

    @settings(max_examples=50)
    @given(TEXTS.map(lambda text: text.replace("▁", "")))
    def check(text):
        assert peer.encode(text) == ours.encode(text)
        assert peer.decode(ours.encode(text)) == text

    check()
    assert (peer.unk_id(), peer.bos_id(), peer.eos_id()) == (ours.unk_id, ours.bos_id, ours.eos_id)


@pytest.mark.parametrize(
    "chosen", [{}, FOLDED, {"lowercase": True}, {"special_tokens": ["[CLS]", "[SEP]"]}]
)
def test_bert_reads_vocab_txt(chosen, tmp_path):
    ours = train(**WORDPIECE, **chosen)
    export(ours, "bert", tmp_path)
    assert not (tmp_path / "tokenizer.json").exists()
    peer = AutoTokenizer.from_pretrained(tmp_path)
    first, last = map(ours.token_to_id, ["[CLS]", "[SEP]"])
    assert peer(AWKWARD).input_ids == [[first, *ids, last] for ids in ids_of(ours, AWKWARD)]
    assert len(peer) == ours.vocab_size


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("bpe", "tiktoken"),
        ("chars-raw", "sentencepiece"),
        ("unigram-raw", "sentencepiece"),
        ("wordpiece", "bert"),
        *((name, None) for name in ("chars", "unigram", "word", "char")),
    ],
)
def test_the_corpora_get_our_ids_in_every_tool(name, format, tmp_path):
    ours = train(corpus_sample(200), **MODELS[name], vocab_size=5000)
    texts = within(export(ours, "hf", tmp_path), corpus_sample(200, seed=1))
    texts.append(" ".join(texts))  # Long enough for float32 sums to round, if they were to.
    expected, other = ids_of(ours, texts), tmp_path / "other"
    assert library_ids(library(tmp_path / "tokenizer.json"), texts) == expected
    assert AutoTokenizer.from_pretrained(tmp_path)(texts).input_ids == expected
    if format:
        export(ours, format, other)
    if format == "tiktoken":
        assert in_tiktoken(other).encode_ordinary_batch(texts, num_threads=1) == expected
    if format == "sentencepiece":
        assert in_sentencepiece(other).encode(texts) == expected
    if format == "bert":
        peer = AutoTokenizer.from_pretrained(other)
        assert peer(texts, add_special_tokens=False).input_ids == expected
    [answers] = ask_tokenizers_1([(tmp_path / "tokenizer.json", texts)])
    assert [ids for ids, _ in answers] == expected


def test_gpt2_extended_keeps_its_ids_and_loads_elsewhere(tmp_path):
    gpt2 = Tokenizer.load(hub_file("openai-community/gpt2"))
    seen, unseen = corpus_sample(200), corpus_sample(200, seed=1)
    grown = train(seen[:200], extend=gpt2, add_tokens=1000)
    assert grown.vocab_size == gpt2.vocab_size + 1000
    assert grown.model.tokens[: gpt2.vocab_size] == gpt2.model.tokens

    old, new = ids_of(gpt2, unseen), ids_of(grown, unseen)
    assert all(len(after) <= len(before) for before, after in zip(old, new, strict=True))
    assert sum(map(len, new[:200])) < 0.6 * sum(map(len, old[:200]))
    grown.save(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path)(unseen).input_ids == new
    export(grown, "tiktoken", tmp_path)
    assert in_tiktoken(tmp_path).encode_ordinary_batch(unseen, num_threads=1) == new


@pytest.mark.parametrize(
    ("chosen", "format", "way_out"),
    [
        ({"segmenter": "jieba"}, "hf", "jieba.*--segmenter mixed"),
        (WORD, "hf", "jieba.*punctuation"),
        (CHARS | {"segmenter": "whitespace", "word_end": "</w>"}, "hf", "without --word-end"),
        (RAW | ADDED, "hf", "without --added-tokens"),
        (WORDPIECE | {"added_tokens": ["the "]}, "hf", "Remove that space"),
        ({"lowercase": True, "added_tokens": ["Ab1", "aB1"]}, "hf", "two alike"),
        ({"segmenter": "jieba"}, "tiktoken", "--segmenter mixed"),
        (UNIGRAM, "tiktoken", "--algorithm bpe"),
        (FOLDED, "tiktoken", "without --lowercase"),
        (ADDED, "tiktoken", "without --added-tokens"),
        ({}, "sentencepiece", "--segmenter raw"),
        (RAW | FOLDED, "sentencepiece", "without --lowercase"),
        (RAW | {"byte_fallback": False}, "sentencepiece", "with --byte-fallback"),
        (RAW | UNIGRAM | ADDED, "sentencepiece", "--algorithm bpe"),
        ({}, "bert", "--algorithm wordpiece"),
        (WORDPIECE | {"normal_form": "nfc"}, "bert", "without --normal-form"),
        (WORDPIECE | {"special_tokens": ["<x>"]}, "bert", r"\[CLS\] and \[SEP\]"),
        ({}, "onnx", "Use hf, tiktoken"),
    ],
)
def test_a_refusal_names_the_way_out_and_writes_nothing(chosen, format, way_out, tmp_path):
    with pytest.raises(TokmillError, match=way_out):
        train(**chosen).export(format, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_stop_words_are_refused(tmp_path):
    (tmp_path / "stop.txt").write_text("the\n")
    ours = train(**MODELS["word"], stop_words=[tmp_path / "stop.txt"])
    with pytest.raises(TokmillError, match="without --stop-words"):
        ours.export("hf", tmp_path)


@pytest.mark.parametrize(
    ("merges", "reason"),
    [
        ([("b", "c"), ("a", "b")], "order of its merges"),
        ([("a", "b"), ("b", "c"), ("a", "bc")], "'abc' does not encode to itself"),
    ],
)
def test_tiktoken_is_refused_where_ranks_cannot_stand_for_merges(merges, reason, tmp_path):
    model = train(vocab_size=257).model
    tokens = model.tokens + sorted(("".join(pair) for pair in merges), key=lambda t: (len(t), t))
    ids = [tuple(map(tokens.index, (*pair, "".join(pair)))) for pair in merges]
    with pytest.raises(TokmillError, match=reason):
        Tokenizer(model.model_copy(update={"tokens": tokens, "merges": ids})).export(
            "tiktoken", tmp_path
        )


def test_a_path_with_the_format_s_ending_is_the_file(exported, tmp_path):
    ours = exported["bpe"][0]
    files = ours.export("hf", tmp_path / "mine.json") + ours.export("tiktoken", tmp_path / "v1.0")
    assert [path.relative_to(tmp_path).as_posix() for path in files] == [
        *["mine.json", "mine_config.json"],
        *["v1.0/tokenizer.tiktoken", "v1.0/tokenizer.tiktoken.json"],
    ]
    assert Tokenizer.load(tmp_path / "mine.json").eos_id == ours.eos_id
    with pytest.raises(TokmillError, match="cannot be written"):
        ours.export("hf", tmp_path / "mine.json" / "below")


def test_vocab_txt_leaves_a_saved_model_s_config_alone(exported, tmp_path):
    ours = exported["wordpiece"][0]
    ours.save(tmp_path)
    before = (tmp_path / "tokenizer_config.json").read_bytes()
    assert "not written" in export(ours, "bert", tmp_path)
    assert (tmp_path / "tokenizer_config.json").read_bytes() == before


def test_save_is_deterministic_and_clears_an_earlier_model(tmp_path):
    def files(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    first, second = tmp_path / "first", tmp_path / "second"
    train().save(first)
    Tokenizer.load(first).save(second)
    assert files(first) == files(second)
    assert set(files(first)) == {"tokmill.json", "tokenizer.json", "tokenizer_config.json"}
    train(segmenter="jieba").save(first)
    assert set(files(first)) == {"tokmill.json"}


def test_a_jieba_model_gives_the_same_ids_in_a_new_process_without_tokenizers(tmp_path):
    ours, text = train(segmenter="jieba"), "我们在北京学习中文。"
    ours.save(tmp_path / "jieba")
    train().export("hf", tmp_path / "hf")
    script = f"""if True:
        import sys
        from tokenizer_core import Tokenizer
        Tokenizer.load(sys.argv[1] + "/hf").save(sys.argv[1] + "/again")
        print(Tokenizer.load(sys.argv[1] + "/jieba").encode({text!a}), "tokenizers" in sys.modules)
    """
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=ROOT, text=True)
    assert printed == f"{ours.encode(text)} False\n"


def test_another_model_s_folder_is_left_alone(exported, tmp_path):
    exported["bpe"][0].save(tmp_path)
    exported["bpe"][0].export("hf", tmp_path)
    with pytest.raises(TokmillError, match="holds another model"):
        exported["word"][0].export("hf", tmp_path)


def test_the_command_lists_files_and_says_the_rest_apart(exported, tmp_path, capsys):
    ours, target = exported["unigram-raw"][0], tmp_path / "tokenizer.model"
    ours.save(tmp_path / "ours")
    command = ["export", str(tmp_path / "ours"), "--to", str(target), "--format"]
    assert invoke([*command, "sentencepiece"]) == 0
    printed = capsys.readouterr()
    assert printed.out == f"{target}\n"
    assert "U+2581" in printed.err
    assert in_sentencepiece(tmp_path).encode("in New York") == ours.encode("in New York")

    assert invoke([*command, "tiktoken"]) == 1
    assert capsys.readouterr().err.startswith("Error: cannot export to tiktoken: ")
