"""Real tokenizers, imported, extended and shrunk, against their originals in transformers."""

import json
from functools import cache

import pytest
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from tests.adapting.helpers import CHAT, assert_same_in_the_library, total, unreached
from tests.conftest import corpus_file, corpus_text, sample_lines
from tests.exports.helpers import AS_TEXT
from tests.format_helpers import ids_of, train
from tests.published import published
from tokenizer_core import Tokenizer

QUICK = ["gpt2"]
OTHERS = ["qwen3", "llama3.1", "deepseek-v3", "gpt-4o", "gpt-neox", "roberta", "smollm2", "bert"]
OTHERS += ["llama2", "gemma3", "t5", "xlm-r"]
NAMES = [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)]
TEXTS = ["Hello there", "It was the best of times, and the worst."]


def behaviour(auto):
    """In tokens, since ids move."""
    spelt = auto.convert_ids_to_tokens
    pair = auto(*TEXTS)
    found = {
        "class": type(auto).__name__,
        "roles": auto.special_tokens_map,
        "length": auto.model_max_length,
        "frame": spelt(auto(TEXTS[0]).input_ids),
        "pair": (spelt(pair.pop("input_ids")), dict(pair)),
        "decoded": auto.decode(auto(TEXTS[1]).input_ids, skip_special_tokens=True),
    }
    if auto.pad_token:
        found["padded"] = list(map(spelt, auto(TEXTS, padding=True).input_ids))
    if auto.chat_template:
        found["chat"] = spelt(auto.apply_chat_template(TALK, add_generation_prompt=True).input_ids)
    return found


TALK = [{"role": "user", "content": TEXTS[0]}, {"role": "assistant", "content": TEXTS[1]}]
TALK += TALK[:1]


@cache
def original(name):
    return Tokenizer.load(published(name)), AutoTokenizer.from_pretrained(published(name))


@pytest.mark.parametrize("how", ["imported", "extended", "shrunk", "both"])
@pytest.mark.parametrize("name", NAMES)
def test_transformers_uses_it_as_it_does_the_original(name, how, tmp_path):
    base, before = original(name)
    chinese, unseen = (
        [line[:200] for line in sample_lines("zh", 400)[half::2]] for half in range(2)
    )
    grows = {"special_tokens": ["<|tool|>"], "added_tokens": ["青禾村"]}
    grows |= {"add_tokens": 300} if base.model.traits.extendable else {}
    shrinks = {"shrink": base, "vocab_size": base.vocab_size * 2 // 3}
    talk = before.apply_chat_template(TALK, tokenize=False) if before.chat_template else ""
    chosen = {"extended": {"extend": base} | grows, "shrunk": shrinks, "both": shrinks | grows}
    ours = base if how == "imported" else train([*chinese, *TEXTS, talk], **chosen[how])

    assert_same_in_the_library(ours, tmp_path, [*unseen, "在青禾村 there"])
    after = AutoTokenizer.from_pretrained(tmp_path)
    assert behaviour(after) == behaviour(before)
    assert len(after) == ours.vocab_size
    # Its class may rebuild the tokenizer, and then differ from the file on some texts.
    alike = [t for t in unseen if before(t, **AS_TEXT).input_ids == base.encode(t)]
    # GPT-4o's config names GPT-2's class, whose split is another altogether.
    reader = PreTrainedTokenizerFast.from_pretrained(tmp_path) if name == "gpt-4o" else after
    assert len(alike) > 50 and reader(alike, **AS_TEXT).input_ids == ids_of(ours, alike)
    if how in ("extended", "both"):
        named = {*map(ours.token_to_id, ["<|tool|>", "青禾村"])}
        assert named <= {*after("a<|tool|>在青禾村").input_ids}
    if how == "extended" and "add_tokens" in grows:
        assert ours.model.tokens[: base.vocab_size] == base.model.tokens
        base.save(tmp_path / "base")
        assert unreached(tmp_path) <= unreached(tmp_path / "base")
        if base.model.byte_level or base.model.byte_fallback:
            assert total(ours, unseen) < total(base, unseen)
    if how in ("shrunk", "both"):
        assert ours.vocab_size == shrinks["vocab_size"]
        assert base.model.whole_words_first or not unreached(tmp_path)
    if how == "shrunk":
        assert ours.decode_batch(ids_of(ours, unseen)).equals(
            base.decode_batch(ids_of(base, unseen))
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", [*QUICK, *OTHERS])
def test_chatml_and_a_pad_token_are_added(name, tmp_path):
    ours = train([], extend=original(name)[0], chat_template="chatml", pad_token="<|fill|>")
    ours.save(tmp_path)
    auto = AutoTokenizer.from_pretrained(tmp_path)
    assert (
        auto.pad_token_id
        == ours.token_to_id("<|fill|>")
        == ours.vocab_size - 1 - 2 * (original(name)[0].token_to_id("<|im_end|>") is None)
    )
    assert auto.apply_chat_template(CHAT).input_ids.count(ours.token_to_id("<|im_end|>")) == 2


# None of these was used in tuning. The percentages are those of the manual, and must not grow.
OTHER_SOURCES = {
    "timemachine.txt": 1.5,
    "botchan.txt": 3.0,
    "devils_dictionary.txt": 2.3,
    "ptb/ptb.test.txt": 3.7,
    "sighan2005/pku_test.utf8": 3.3,
    "sighan2005/msr_test.utf8": 2.8,
    "sighan2005/cityu_test.utf8": 6.3,
    "wagahaiwa_nekodearu.txt.zst": 9.7,
}


@pytest.mark.slow
def test_qwen3_at_64_000_on_text_from_other_sources():
    base = Tokenizer.load(published("qwen3"))
    corpora = [corpus_file(f"{name}.txt.zst") for name in ("zh", "en", "mixed")]
    small = train(corpora, shrink=base, vocab_size=64_000, segmenter="pattern")
    texts = {name: corpus_text(f"reference/{name}").splitlines() for name in OTHER_SOURCES}
    before, after = ({n: total(one, t) for n, t in texts.items()} for one in (base, small))
    more = {name: round(100 * (after[name] / before[name] - 1), 1) for name in texts}
    print(json.dumps(more, indent=1))
    assert small.vocab_size == 64_000
    assert [name for name, share in more.items() if share > OTHER_SOURCES[name]] == []
