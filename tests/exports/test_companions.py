"""What a folder says beyond the ids, as transformers reads it."""

import codecs
import json
import pickle
import shutil

import pytest
from transformers import AutoTokenizer, DataCollatorForLanguageModeling, PreTrainedTokenizerFast

from tests.conftest import ROOT
from tests.format_helpers import export, train
from tokenizer_core import Tokenizer, TokmillError, TokmillNotice

STORED = ROOT / "tests" / "stored" / "1"
CHAT = [{"role": "user", "content": "hi"}]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_special_token_is_one_id_in_transformers(exported):
    ours, folder, _ = exported["bpe"]
    auto = AutoTokenizer.from_pretrained(folder)
    assert auto("hi" + auto.eos_token).input_ids == ours.encode("hi", eos=True)
    assert ours.eos_id not in ours.encode("hi" + auto.eos_token)


def test_wordpiece_is_framed_as_bert_is(exported):
    ours, folder, _ = exported["wordpiece"]
    found = AutoTokenizer.from_pretrained(folder)("the", "fox")
    first, second = ours.encode("the", bos=True, eos=True), ours.encode("fox", eos=True)
    assert found.input_ids == first + second
    assert found.token_type_ids == [0] * len(first) + [1] * len(second)


@pytest.mark.parametrize("name", ["bpe", "chars-raw", "unigram", "wordpiece", "word", "char"])
def test_a_new_model_works_in_the_collator(exported, name):
    auto = AutoTokenizer.from_pretrained(exported[name][1])
    collate = DataCollatorForLanguageModeling(auto, mlm=name == "wordpiece", return_tensors="np")
    rows = [auto("the"), auto("the quick brown fox")]
    batch = collate(rows)
    assert batch["attention_mask"].sum(axis=1).tolist() == [len(row.input_ids) for row in rows]
    assert set(batch["labels"][batch["attention_mask"] == 0].tolist()) == {-100}


@pytest.fixture(params=["kernels", "library"])
def theirs(request, tmp_path):
    """A folder as transformers saves it, with a frame, two templates and a length."""
    train(special_tokens=["<s>", "<fill>", "<turn>"]).export("hf", tmp_path / "plain")
    auto = AutoTokenizer.from_pretrained(
        tmp_path / "plain", add_bos_token=True, pad_token="<fill>", model_max_length=77
    )
    auto.chat_template = {"default": "<turn>{{ messages[0].content }}\n", "tool_use": "tools"}
    auto.save_pretrained(folder := tmp_path / "theirs")
    if request.param == "library":
        content = json.loads((folder / "tokenizer.json").read_bytes())
        content["normalizer"] = {"type": "Replace", "pattern": {"Regex": "z+"}, "content": "y"}
        (folder / "tokenizer.json").write_text(json.dumps(content))
    return folder


def test_an_imported_folder_keeps_its_files(theirs, tmp_path):
    pickle.loads(pickle.dumps(Tokenizer.load(theirs))).save(tmp_path / "first")
    Tokenizer.load(tmp_path / "first").save(saved := tmp_path / "second")
    given, kept = contents(theirs), contents(saved)
    assert "additional_chat_templates/tool_use.jinja" in given
    assert {name for name in given if given[name] != kept[name]} <= {"tokenizer.json"}
    before, after = map(AutoTokenizer.from_pretrained, (theirs, saved))
    assert after(["a", "a fox"], padding=True) == before(["a", "a fox"], padding=True)
    assert after("a").input_ids[0] == after.bos_token_id
    assert after.apply_chat_template(CHAT) == before.apply_chat_template(CHAT)

    train().save(saved)
    assert set(contents(saved)) == {"tokmill.json", "tokenizer.json", "tokenizer_config.json"}


def test_files_saved_on_windows_give_the_same_folder(theirs, tmp_path):
    Tokenizer.load(theirs).save(tmp_path / "clean")
    for name, content in contents(theirs).items():
        (theirs / name).write_bytes(codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n"))
    Tokenizer.load(theirs).save(tmp_path / "marked")
    assert contents(tmp_path / "marked") == contents(tmp_path / "clean")


@pytest.mark.parametrize("theirs", ["kernels"], indirect=True)
def test_an_export_under_another_name_has_companions_of_its_own(theirs, tmp_path):
    ours = Tokenizer.load(theirs)
    files = ours.export("hf", tmp_path / "out" / "mine.json")
    assert all(file.relative_to(tmp_path / "out").as_posix().startswith("mine") for file in files)
    assert Tokenizer.load(files[0]).model == ours.model


@pytest.mark.parametrize("theirs", ["kernels"], indirect=True)
def test_a_model_file_names_no_file_but_a_companion(theirs, tmp_path):
    Tokenizer.load(theirs).save(tmp_path / "saved")
    path = tmp_path / "saved" / "tokmill.json"
    content = json.loads(path.read_bytes())
    assert content["format_version"] == 2
    content["companions"]["files"]["../notes.txt"] = ""
    path.write_text(json.dumps(content))
    with pytest.raises(TokmillError, match="damaged model: companions"):
        Tokenizer.load(path)


@pytest.mark.parametrize("saved", ["wordpiece/model", "out/latest/model"])
def test_a_folder_of_the_first_format_can_be_saved_into(saved, tmp_path):
    for name in "same", "other":
        shutil.copytree(STORED / saved, tmp_path / name)
    Tokenizer.load(STORED / saved).save(tmp_path / "same")
    before, after = contents(STORED / saved), contents(tmp_path / "same")
    assert after["tokmill.json"] == before["tokmill.json"]
    assert b"split_special_tokens" not in after["tokenizer_config.json"]
    train(segmenter="jieba").save(tmp_path / "other")
    assert set(contents(tmp_path / "other")) == {"tokmill.json"}


def test_a_model_type_that_overrules_the_split_is_named(tmp_path):
    ours, text = train(lowercase=True), "The Fox"
    for kind in "llama", "qwen3", "qwen2":
        (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}))
        said = export(ours, "hf", tmp_path)
        is_same = AutoTokenizer.from_pretrained(tmp_path)(text).input_ids == ours.encode(text)
        assert is_same == (kind != "qwen2") == ("PreTrainedTokenizerFast" not in said)
    assert PreTrainedTokenizerFast.from_pretrained(tmp_path)(text).input_ids == ours.encode(text)
    with pytest.warns(TokmillNotice, match="Qwen2Tokenizer"):
        ours.save(tmp_path)
