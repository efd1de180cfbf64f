"""Pad tokens, spare tokens and chat templates, as transformers reads them."""

import codecs

import pytest
from transformers import AutoTokenizer, DataCollatorForLanguageModeling

from tests.adapting.helpers import CHAT, CHINESE
from tests.format_helpers import train
from tokenizer_core import Tokenizer, TokmillError, TokmillNotice

READY = {"chat_template": "chatml", "pad_token": "<|pad|>", "spare_tokens": 3}
SPOKEN = (
    "<|im_start|>system\nBe brief.<|im_end|>\n"
    "<|im_start|>user\n你好 there<|im_end|>\n<|im_start|>assistant\n"
)


def in_transformers(ours, folder):
    ours.save(folder)
    return AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("algorithm", ["bpe", "unigram", "wordpiece"])
@pytest.mark.parametrize("how", ["new", "extended", "shrunk"])
def test_a_model_is_made_ready_for_chat(algorithm, how, tmp_path):
    base = train(algorithm=algorithm)
    chosen = {
        "new": {"algorithm": algorithm},
        "extended": {"extend": base},
        "shrunk": {"shrink": base, "vocab_size": base.vocab_size - 9},
    }
    ours = train(**chosen[how], **READY)
    auto = in_transformers(ours, tmp_path)
    assert auto.apply_chat_template(CHAT, add_generation_prompt=True, tokenize=False) == SPOKEN
    ids = auto.apply_chat_template(CHAT, add_generation_prompt=True).input_ids
    assert ids == ours.encode(SPOKEN, allow_special=True)
    assert ids.count(ours.token_to_id("<|im_start|>")) == 3
    assert len(auto) == ours.vocab_size
    assert auto.tokenize("<|spare_0|><|spare_2|>") == ["<|spare_0|>", "<|spare_2|>"]
    assert ours.token_to_id("<|spare_3|>") is None
    assert max(ours.encode(SPOKEN + "<|pad|>")) not in ours.model.special_ids

    rows = [auto("the" + auto.eos_token), auto("the quick brown fox")]
    batch = DataCollatorForLanguageModeling(auto, mlm=False, return_tensors="np")(rows)
    assert batch["input_ids"][0, -1] == ours.token_to_id("<|pad|>")
    assert ours.eos_id in batch["labels"][0]


def test_named_tokens_follow_the_old_ones(tmp_path):
    base = train(spare_tokens=2, added_tokens=["New York"])
    named = {"special_tokens": ["<tool>", "<|endoftext|>"], "eos_token": "<stop>"}
    added = ["山高", "New York", "the"]
    ours = train(CHINESE, extend=base, add_tokens=3, spare_tokens=1, added_tokens=added, **named)
    assert ours.model.tokens[:-3] == [*base.model.tokens, "<tool>", "<stop>", "<|spare_2|>", "山高"]
    assert ours.tokenize("a山高 other") == ["a", "山高", " o", "the", "r"]
    auto, text = in_transformers(ours, tmp_path), "a山高 other<tool>"
    assert auto(text + auto.eos_token).input_ids == ours.encode(text, allow_special=True, eos=True)


def test_a_word_model_takes_named_tokens(tmp_path):
    base = train(algorithm="word", segmenter="whitespace")
    ours = train([], extend=base, pad_token="<fill>", spare_tokens=1)
    assert ours.model.tokens == [*base.model.tokens, "<fill>", "<|spare_0|>"]
    assert in_transformers(ours, tmp_path).pad_token_id == base.vocab_size


def test_a_template_file_replaces_the_model_s_own(tmp_path):
    text = "{% for m in messages %}\n<|turn|>"
    text += "{% generation %}{{ m.role }}{% endgeneration %}{% endfor %}"
    (tmp_path / "clean.jinja").write_text(text)
    (tmp_path / "windows.jinja").write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    in_transformers(train(**READY), tmp_path / "a").save_pretrained(tmp_path / "theirs")
    assert (tmp_path / "theirs" / "chat_template.jinja").exists()

    chosen = {"extend": tmp_path / "theirs", "special_tokens": ["<|turn|>"]}
    ours = train(**chosen, chat_template=tmp_path / "clean.jinja")
    assert train(**chosen, chat_template=str(tmp_path / "windows.jinja")).model == ours.model
    auto = in_transformers(ours, tmp_path / "b")
    assert auto.apply_chat_template(CHAT, tokenize=False) == "<|turn|>system<|turn|>user"
    assert auto.pad_token == "<|pad|>"
    with pytest.warns(TokmillNotice, match=r"holds <\|turn\|>.*--special-tokens"):
        Tokenizer.train([], extend=tmp_path / "theirs", chat_template=tmp_path / "clean.jinja")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        ("\n{% for m in messages %}", r"t\.jinja:2: not a Jinja template"),
        ("Hello", "not a chat template"),
    ],
)
def test_a_file_that_is_no_template_is_refused(content, message, tmp_path):
    if content:
        (tmp_path / "t.jinja").write_text(content)
    with pytest.raises(TokmillError, match=message):
        train(chat_template=tmp_path / "t.jinja")


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"pad_token": "the"}, "text yields"),
        ({"special_tokens": ["the"]}, "text yields"),
        ({"added_tokens": ["é"]}, "name of another token"),
        ({"special_tokens": ["<|endoftext|>"]}, "would change nothing"),
        ({"unk_token": "<what>", "spare_tokens": 1}, "--unk-token does not go"),
        ({}, "go together"),
    ],
)
def test_a_name_that_cannot_be_added_is_refused(chosen, message):
    with pytest.raises(TokmillError, match=message):
        train(extend=train(), **chosen)


@pytest.mark.parametrize("chosen", [{"algorithm": "word"}, {"segmenter": "jieba"}])
def test_a_template_needs_a_model_that_transformers_runs(chosen):
    with pytest.raises(TokmillError, match="--chat-template"):
        train(chat_template="chatml", **chosen)


def test_a_finished_model_does_not_lose_its_export():
    with pytest.raises(TokmillError, match=r"transformers could not run.*--added-tokens"):
        train(extend=train(segmenter="raw"), added_tokens=["fox den"])
    with pytest.raises(TokmillError, match=r"transformers could not run.*jieba"):
        train(extend=train(segmenter="jieba"), chat_template="chatml")
