"""The SentencePiece export, against SentencePiece."""

import pytest
from hypothesis import given, settings

from tests.exports.helpers import (
    RAW,
    UNIGRAM,
    in_sentencepiece,
)
from tests.format_helpers import (
    TEXTS,
    export,
    train,
)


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
