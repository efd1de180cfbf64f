"""The tiktoken export, against tiktoken."""

import pytest
from hypothesis import given, settings

from tests.exports.helpers import (
    in_tiktoken,
)
from tests.format_helpers import (
    TEXTS,
    export,
    train,
)
from tokenizer_core import Tokenizer, TokmillError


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
