"""Real models with rewritten embeddings, run by transformers. `.ci/full weights` has PyTorch."""

import shutil

import pytest

from tests.conftest import sample_lines
from tests.format_helpers import hub_file, train
from tests.published import published
from tokenizer_core import Tokenizer, TokmillError
from tokenizer_core.algorithms.origins import old_ids

pytestmark = pytest.mark.slow

GPT2 = "openai-community/gpt2"
TEXT = "The old mill stood by the river, and the miller had three daughters."


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def adapted(name, size):
    if isinstance(name, str):
        hub_file(name)
    base = Tokenizer.load(name)
    corpus = [*sample_lines("zh", 2000), *sample_lines("en", 2000), TEXT]
    more = {"add_tokens": 2000} if base.model.traits.extendable else {}
    return base, train(corpus, shrink=base, vocab_size=size, chat_template="chatml", **more)


def assert_same_logits(torch, kind, weights, folder, base, ours):
    import transformers

    load = getattr(transformers, kind).from_pretrained
    new, report = load(folder, output_loading_info=True)
    old, old_report = load(weights, output_loading_info=True)
    assert report == old_report
    rows, logits = old.get_output_embeddings().weight.shape[0], []
    for model, where in (old, weights), (new, folder):
        auto = transformers.AutoTokenizer.from_pretrained(where)
        inputs = auto(TEXT, return_tensors="pt")
        inputs |= {"labels": inputs.input_ids} if "Seq2Seq" in kind else {}
        with torch.no_grad():
            logits.append(model(**inputs).logits[0])
    old_ids = {token: i for i, token in enumerate(base.model.tokens[:rows])}
    kept = {i: old_ids[token] for i, token in enumerate(ours.model.tokens) if token in old_ids}
    assert logits[1].shape[1] == len(auto) == ours.vocab_size
    torch.testing.assert_close(logits[1][:, list(kept)], logits[0][:, list(kept.values())])
    return new, auto


def test_gpt2_extended_with_chinese_and_shrunk_gives_its_old_logits(torch, tmp_path):
    base, ours = adapted(GPT2, 32_000)
    folder = ours.write_embeddings(GPT2, tmp_path / "new")
    model, auto = assert_same_logits(torch, "AutoModelForCausalLM", GPT2, folder, base, ours)
    assert model.config.eos_token_id == auto.eos_token_id == ours.eos_id != base.eos_id

    chinese = "我们可以使用这个命令。"
    ids = auto(chinese, return_tensors="pt").input_ids
    assert ids[0].tolist() == ours.encode(chinese) and 3 * ids.shape[1] < len(base.encode(chinese))
    loss = model(ids, labels=ids).loss
    loss.backward()
    assert loss.isfinite() and model.get_input_embeddings().weight.grad[ids[0]].any(dim=1).all()
    with pytest.raises(TokmillError, match="belong to another tokenizer"):
        train(extend=train(), add_tokens=1).write_embeddings(GPT2, tmp_path / "other")


@pytest.mark.parametrize(
    ("name", "kind", "size"),
    [
        ("distilbert/distilbert-base-uncased", "AutoModelForMaskedLM", 20_000),
        ("FacebookAI/roberta-base", "AutoModelForMaskedLM", 30_000),
        ("google-t5/t5-small", "AutoModelForSeq2SeqLM", 25_000),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "AutoModelForCausalLM", 30_000),
    ],
)
def test_other_families_give_their_old_logits(torch, name, kind, size, tmp_path):
    base, ours = adapted(name, size)
    folder = ours.write_embeddings(name, tmp_path / "new")
    assert_same_logits(torch, kind, name, folder, base, ours)


@pytest.mark.parametrize(
    ("name", "kind", "rows"),
    [("llama2", "llama", 32_000), ("qwen3", "qwen2", 151_936), ("gemma3", "gemma3_text", 262_144)],
)
def test_an_untied_model_in_shards_of_bfloat16(torch, name, kind, rows, tmp_path):
    """Small random weights, with as many rows as the real ones have."""
    from transformers import AutoConfig, AutoModelForCausalLM

    base, ours = adapted(published(name), rows * 3 // 4)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "tie_word_embeddings": False}
    config = AutoConfig.for_model(kind, vocab_size=rows, **sizes)
    torch.manual_seed(0)
    old = AutoModelForCausalLM.from_config(config).bfloat16()
    old.save_pretrained(weights := tmp_path / "old", max_shard_size="1MB")
    shutil.copytree(published(name), weights, dirs_exist_ok=True)
    folder = ours.write_embeddings(weights, tmp_path / "new")
    assert len(list(folder.glob("*.safetensors"))) > 1
    new, _ = assert_same_logits(torch, "AutoModelForCausalLM", weights, folder, base, ours)
    last = ours.vocab_size - 1
    parts = old_ids(base.model, ours.model)[last]
    mean = old.lm_head.weight[parts].double().mean(dim=0).float().bfloat16()
    assert len(parts) > 1 and torch.equal(new.lm_head.weight[last], mean)
