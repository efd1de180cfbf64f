"""`tokmill embeddings`, on made-up weights that the safetensors package writes and reads."""

import json
import shutil

import numpy as np
import pytest
import safetensors
from safetensors.numpy import load_file, save_file

from tests.adapting.helpers import CHINESE
from tests.format_helpers import train
from tokenizer_core import Tokenizer, TokmillError
from tokmill.cli.commands import invoke

WIDTH = 6


def write_json(path, content):
    path.write_text(json.dumps(content))


def read_json(path):
    return json.loads(path.read_bytes())


@pytest.fixture(scope="module")
def models():
    """The end token comes last, as GPT-2's does, so that shrinking moves it."""
    base = train([], extend=train(), eos_token="<end>")
    chosen = {"add_tokens": 12, "chat_template": "chatml", "pad_token": "<pad>"}
    return base, train(CHINESE, shrink=base, vocab_size=base.vocab_size - 20, **chosen)


@pytest.fixture
def weights(models, tmp_path):
    """Untied, in two files, with rows to spare."""
    base, folder, random = models[0], tmp_path / "weights", np.random.default_rng(0)
    base.export("hf", folder)
    rows = base.vocab_size + 7
    first = {"model.embed_tokens.weight": (rows, WIDTH), "model.layers.0.up.weight": (9, WIDTH)}
    second = {"lm_head.weight": (rows, WIDTH), "final_logits_bias": (1, rows)}
    places = {}
    for name, shapes, dtype in ("a.safetensors", first, "f4"), ("b.safetensors", second, "f2"):
        tensors = {key: random.normal(size=shape).astype(dtype) for key, shape in shapes.items()}
        save_file(tensors, folder / name, {"format": "pt"})
        places |= dict.fromkeys(tensors, name)
    size = sum(tensor.nbytes for tensor in tensors_in(folder).values())
    index = {"metadata": {"total_size": size}, "weight_map": places}
    write_json(folder / "model.safetensors.index.json", index)
    ends = {"eos_token_id": base.eos_id, "pad_token_id": None}
    write_json(folder / "config.json", {"text_config": {"vocab_size": rows} | ends})
    write_json(folder / "generation_config.json", ends | {"suppress_tokens": [5, rows - 1]})
    (folder / "LICENSE").write_text("terms")
    (folder / "pytorch_model.bin").write_text("stale")
    return folder


def tensors_in(folder):
    return {k: v for file in folder.glob("*.safetensors") for k, v in load_file(file).items()}


def test_kept_rows_are_copied_and_new_ones_are_means(models, weights, tmp_path, capsys):
    base, ours = models
    ours.save(tmp_path / "ours")
    out = tmp_path / "deep" / "out"
    assert invoke(["embeddings", str(tmp_path / "ours"), str(weights), "--to", str(out)]) == 0
    printed = capsys.readouterr()
    assert printed.out == f"{out}\n" and "15 new and 35 dropped" in printed.err

    old, new = tensors_in(weights), tensors_in(out)
    assert np.array_equal(*(t["model.layers.0.up.weight"] for t in (old, new)))
    for name in "model.embed_tokens.weight", "lm_head.weight", "final_logits_bias":
        before, after = (t[name].T if "bias" in name else t[name] for t in (old, new))
        assert (len(after), after.dtype) == (ours.vocab_size, before.dtype)
        for i, token in enumerate(ours.model.tokens):
            if token in base.model.tokens:
                assert np.array_equal(after[i], before[base.model.tokens.index(token)])
        for text in "山高", "<|im_end|>":
            mean = before[base.encode(text)].astype(float).mean(axis=0).astype(before.dtype)
            assert np.array_equal(after[ours.token_to_id(text)], mean)

    index = read_json(out / "model.safetensors.index.json")
    assert index["metadata"]["total_size"] == sum(tensor.nbytes for tensor in new.values())
    config = read_json(out / "config.json")["text_config"]
    assert (config["vocab_size"], config["eos_token_id"]) == (ours.vocab_size, ours.eos_id)
    assert read_json(out / "generation_config.json") == {
        "eos_token_id": [ours.token_to_id("<|im_end|>"), ours.eos_id],
        "pad_token_id": ours.token_to_id("<pad>"),
        "suppress_tokens": [5],
    }
    assert Tokenizer.load(out).model == ours.model
    assert (out / "LICENSE").exists() and not (out / "pytorch_model.bin").exists()


def test_bfloat16_is_copied_exactly_and_rounded_to_the_nearest(models, weights, tmp_path):
    base, ours = models
    rows = read_json(weights / "config.json")["text_config"]["vocab_size"]
    values = np.random.default_rng(1).normal(size=(rows, WIDTH)).astype("<f4")
    halves = values.view("<u2")[:, 1::2].copy()
    path = weights / "model.safetensors"
    save_file({"wte.weight": halves.view("<f2")}, path)
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = content[8:end].replace(b'"F16"', b'"BF16"')
    path.write_bytes(len(header).to_bytes(8, "little") + header + content[end:])

    out = ours.write_embeddings(weights, tmp_path / "out")
    [(_, found)] = safetensors.deserialize((out / "model.safetensors").read_bytes())
    assert (found["dtype"], found["shape"]) == ("BF16", [ours.vocab_size, WIDTH])
    new = np.frombuffer(found["data"], "<u2").reshape(-1, WIDTH)
    assert np.array_equal(new[ours.eos_id], halves[base.eos_id])
    with np.errstate(invalid="ignore"):
        every = (np.arange(2**16, dtype="<u4") << 16).view("<f4").astype(float)
    mean = every[halves[base.encode("山高")]].mean(axis=0)
    nearest = np.nanargmin(abs(every[:, None] - mean), axis=0)
    assert new[ours.token_to_id("山高")].tolist() == nearest.tolist()


def test_the_first_weights_serve_after_several_runs(models, weights, tmp_path):
    base, ours = models
    later = train(["red fox"], shrink=ours, vocab_size=ours.vocab_size - 5)
    new = tensors_in(later.write_embeddings(weights, tmp_path / "out"))["lm_head.weight"]
    assert np.array_equal(new[later.eos_id], tensors_in(weights)["lm_head.weight"][base.eos_id])


def test_weights_with_no_tokenizer_need_it_named(models, weights, tmp_path):
    for file in weights.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(TokmillError, match=r"holds no tokenizer.*--tokenizer"):
        models[1].write_embeddings(weights, tmp_path / "out")
    models[0].save(tmp_path / "base")
    assert tensors_in(
        models[1].write_embeddings(weights, tmp_path / "out", tokenizer=tmp_path / "base")
    )


def other_tokenizer(folder, ours):
    train(CHINESE * 9 + ["a b"], vocab_size=280).export("hf", folder)


def done_already(folder, ours):
    ours.export("hf", folder)


def too_few_rows(folder, ours):
    save_file({"wte.weight": np.zeros((270, 2), "f4")}, folder / "model.safetensors")
    write_json(folder / "config.json", {"vocab_size": 270})


def quantised(folder, ours):
    rows = read_json(folder / "config.json")["text_config"]["vocab_size"]
    save_file({"wte.weight": np.zeros((rows, 2), "i1")}, folder / "model.safetensors")


def two_vocabularies(folder, ours):
    tensors = {"model.embed_tokens_per_layer.weight": np.zeros((300, 2), "f4")}
    save_file(tensors, folder / "b.safetensors")


def cut_off(folder, ours):
    (folder / "b.safetensors").write_bytes((folder / "b.safetensors").read_bytes()[:-1])


def left_in_lfs(folder, ours):
    (folder / "a.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")


def pickled(folder, ours):
    (folder / "model.safetensors.index.json").unlink()


def listed_elsewhere(folder, ours):
    write_json(folder / "model.safetensors.index.json", {"weight_map": {"a": "../a.safetensors"}})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (other_tokenizer, "belong to another tokenizer"),
        (done_already, "no row would change"),
        (too_few_rows, "270 rows"),
        (quantised, "quantised"),
        (two_vocabularies, "second vocabulary"),
        (cut_off, r"b\.safetensors: cut off"),
        (left_in_lfs, "git lfs pull"),
        (pickled, "save_pretrained"),
        (listed_elsewhere, "its own folder"),
        (lambda folder, _: (folder / "config.json").unlink(), r"config\.json: cannot be read"),
        (lambda folder, _: shutil.rmtree(folder), "no such folder"),
    ],
)
def test_other_weights_are_refused_and_nothing_is_written(
    models, weights, tmp_path, spoil, message
):
    spoil(weights, models[1])
    with pytest.raises(TokmillError, match=message):
        models[1].write_embeddings(weights, tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} <= {"weights"}


def test_no_folder_is_written_over(models, weights):
    before = {path: path.read_bytes() for path in weights.iterdir()}
    for target in weights, weights / "LICENSE":
        with pytest.raises(TokmillError, match="not empty"):
            models[1].write_embeddings(weights, target)
    assert {path: path.read_bytes() for path in weights.iterdir()} == before
