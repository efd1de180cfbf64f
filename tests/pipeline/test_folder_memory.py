"""What an output folder has promised, no later run undoes."""

import json
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired

import pytest

from tests.pipeline.conftest import start
from tokenizer_core.files.locks import Lock
from tokenizer_core.runs.preparing import prepare
from tokmill import Settings, Tokenizer, TokmillError, open_shards

CORPUS, OUT, LATEST = Path("corpus"), Path("out"), Path("out/latest")
RUN = ("run", CORPUS, "--out", OUT)
KEEP = (*RUN, "--keep-model")


def add_text():
    (CORPUS / "new.txt").write_text("".join(f"Zebra number {n}\n" for n in range(40)))


def splits(out=OUT):
    shards, tokenizer = open_shards(out), Tokenizer.load(out)
    return [{tokenizer.decode(ids[:-1]) for ids in split} for split in (shards, shards.valid)]


def test_what_is_left_out_is_inherited_and_the_split_cannot_move(tokmill):
    tokmill.json(
        *RUN, "--valid-fraction", 0.2, "--shard-format", "megatron", "--shuffle", "--seed", 3
    )
    train, valid = splits()
    add_text()
    assert "As in the previous run: --shard-format megatron --shuffle" in tokmill(*KEEP).err
    assert (LATEST / "shards/train-00000.bin").exists()
    assert splits()[0] > train and splits()[1] > valid and not splits()[0] & valid
    assert "into the training shards" in tokmill.refused(*KEEP, "--valid-fraction", 0)
    assert "were trained on" in tokmill.refused(*KEEP, "--valid-fraction", 0.3)
    tokmill.json(*KEEP, "--shard-format", "parquet", "--no-shuffle")
    assert splits()[1] > valid and open_shards(OUT).info(0)["source"] == "en.txt"
    assert "validation split is not the previous run's" in tokmill(*RUN).err


def without_link(tokmill):
    tokmill.json(*RUN)
    LATEST.unlink()


def copied_through_links(tokmill):
    tokmill.json("run", CORPUS, "--out", "first")
    shutil.copytree("first", OUT)
    (LATEST / "notes.txt").write_text("mine")


def only_trained(tokmill):
    tokmill.json(*RUN, "--until", "train")


def with_a_later_trial(tokmill):
    tokmill.json(*RUN)
    tokmill.json(*RUN, "--until", "train", "--vocab-size", 300)
    tokmill("clean", OUT, "--keep", 1)


@pytest.mark.parametrize(
    "make", [without_link, copied_through_links, only_trained, with_a_later_trial]
)
def test_the_stored_model_is_kept_whatever_became_of_the_link(tokmill, make):
    make(tokmill)
    model = Tokenizer.train([CORPUS]).model
    add_text()
    assert not tokmill.json(*KEEP)["ids_changed"]
    assert Tokenizer.load(OUT).model == model and LATEST.is_symlink()
    assert len(list(OUT.rglob("notes.txt"))) == (make is copied_through_links)


def test_a_model_retrained_in_part_of_a_run_is_the_one_to_keep(tokmill):
    tokmill.json(*KEEP)
    tokmill.json(*KEEP, "--retrain", "--until", "train", "--vocab-size", 300)
    assert tokmill.json(*KEEP)["ids_changed"] and Tokenizer.load(OUT).vocab_size == 300


def test_lost_documents_stop_the_run_and_edits_do_not(tokmill):
    add_text()
    (CORPUS / "notes.md").write_text("# Notes\n\n" + "A line of them.\n" * 50)
    tokmill.json(*KEEP)
    (CORPUS / "en.txt").rename(CORPUS / "moved.txt")
    for name, old, new in ("new.txt", "number 7", "no. 7"), ("notes.md", "Notes", "Remarks"):
        (CORPUS / name).write_text((CORPUS / name).read_text().replace(old, new))
    tokmill.json(*KEEP)

    latest = LATEST.resolve()
    for name, content, told in [
        ("moved.txt", None, "moved.txt (19 of 19)"),
        ("new.txt", "Zebra number 0\n", "new.txt (39 of 40)"),
        ("new.txt", "".join(f"other {n}\n" for n in range(50)), "new.txt (40 of 40)"),
        ("notes.md", "# Notes\n", "notes.md (1 of 1)"),
    ]:
        before = (CORPUS / name).read_bytes()
        (CORPUS / name).write_text(content) if content else (CORPUS / name).unlink()
        assert told in tokmill.refused(*KEEP) and LATEST.resolve() == latest
        (CORPUS / name).write_bytes(before)
    (CORPUS / "moved.txt").unlink()
    shutil.rmtree(OUT / ".tokmill")
    assert "moved.txt (19 of 19)" in tokmill.refused(*KEEP)
    assert tokmill.json(*KEEP, "--allow-shrinking")["counts"]["documents"] == 61
    tokmill.json(*KEEP)


def test_a_schedule_goes_on_after_a_retraining_but_not_after_a_changed_config(tokmill):
    def nightly(**settings):
        given = Settings.checked(inputs=[CORPUS], out=OUT, keep_model=True, **settings)
        prepared = prepare(given, standing=True)
        prepared.close()
        return prepared.settings.vocab_size, prepared.settings.valid_fraction

    tokmill.json(*KEEP, "--vocab-size", 300, "--valid-fraction", 0.1)
    retrain = ("stage", "train", "--out", OUT, "--vocab-size", 400, "--valid-fraction", 0.2)
    assert tokmill.json(*retrain)["ids_changed"]
    assert nightly(vocab_size=300, valid_fraction=0.1) == (400, 0.2)
    with pytest.raises(TokmillError, match="--vocab-size 350 conflicts"):
        nightly(vocab_size=350)
    assert "--vocab-size 300 conflicts" in tokmill.refused(*KEEP, "--vocab-size", 300)


def test_what_is_not_ours_is_neither_repointed_nor_passed_over(tokmill):
    OUT.mkdir()
    LATEST.symlink_to("../corpus")
    assert "not tokmill's link" in tokmill.refused(*RUN)
    assert (LATEST.readlink(), list(OUT.iterdir())) == (Path("../corpus"), [LATEST])
    for url in "s3://bucket/out", "https://host/out":
        assert "cannot be a URL" in tokmill.refused("run", CORPUS, "--out", url)
    assert sorted(os.listdir()) == ["corpus", "out"]  # noqa: PTH208

    (CORPUS / "runs").mkdir()
    (CORPUS / "runs/b.txt").write_text("mine\n")
    for _ in range(2):
        assert tokmill.json("run", CORPUS, "--out", CORPUS)["counts"]["documents"] == 40


class Folder:
    """Does things to an output folder at random, beside a plain model of what must hold."""

    def __init__(self, tokmill, seed):
        self.tokmill, self.draw = tokmill, random.Random(seed)
        self.out, self.made = OUT, 0
        self.files = {}  # The corpus: each file's lines.
        self.published = set()  # The documents of the last whole run,
        self.held_out, self.trained_on = set(), set()  # and all that were ever in either split.
        self.size, self.shard_format = 290, "megatron"
        for path in CORPUS.iterdir():
            path.unlink()
        for _ in range(3):
            self.add_file()
        self.finish(
            "run",
            CORPUS,
            "--keep-model",
            "--valid-fraction",
            0.3,
            "--vocab-size",
            290,
            "--shard-format",
            "megatron",
            retrains=True,
        )

    def lines(self, count):
        self.made += count
        words = ["mill", "wheel", "river", "磨坊", "小麦", "flour", "harvest", "纽约"]
        return [f"{' '.join(self.draw.choices(words, k=6))} {self.made - n}" for n in range(count)]

    def write(self, name, lines):
        self.files[name] = lines
        (CORPUS / name).write_text("".join(line + "\n" for line in lines), "utf-8")

    def corpus(self):
        return {line for lines in self.files.values() for line in lines}

    def finish(self, *arguments, retrains=False, reads=True):
        result = self.tokmill.json(*arguments, "--out", self.out)
        if retrains:
            self.model = result["model_hash"]
        assert result["model_hash"] == self.model
        self.published = self.corpus() if reads else self.published
        self.check()

    def check(self):
        train, valid = splits(self.out)
        self.held_out |= valid
        self.trained_on |= train
        assert train | valid == self.published and not self.held_out & self.trained_on
        shards = open_shards(self.out)
        assert (shards.model_hash, shards.vocab_size) == (self.model, self.size)
        settings = json.loads((self.out / "latest/manifest.json").read_bytes())["settings"]
        assert settings["shard_format"] == self.shard_format

    def add_file(self):
        self.write(f"{self.made}.txt", self.lines(12))

    def append(self):
        name = self.draw.choice(sorted(self.files))
        self.write(name, self.files[name] + self.lines(3))

    def edit(self):
        name = self.draw.choice(sorted(self.files))
        self.write(name, self.lines(1) + self.files[name][1:])

    def rename(self):
        self.run()
        name = self.draw.choice(sorted(self.files))
        (CORPUS / name).unlink()
        self.write(f"moved-{name}", self.files.pop(name))
        self.run()

    def shrink(self):
        self.run()
        name = max(self.files, key=lambda name: len(self.files[name]))
        self.write(name, self.files[name][:-2])
        assert name in self.tokmill.refused("run", CORPUS, "--out", self.out, "--keep-model")
        self.check()
        self.finish("run", CORPUS, "--keep-model", "--allow-shrinking")

    def run(self):
        self.finish("run", CORPUS, "--keep-model")

    def change_format(self):
        self.shard_format = self.draw.choice(["parquet", "megatron", "nanogpt", "datatrove"])
        self.finish("run", CORPUS, "--keep-model", "--shard-format", self.shard_format)

    def stage(self):
        name = self.draw.choice(["segment", "count", "encode"])
        self.finish("stage", name, reads=name == "segment")

    def retrain_stage(self):
        self.size = self.draw.randrange(270, 300)
        self.finish("stage", "train", "--vocab-size", self.size, retrains=True, reads=False)

    def retrain(self):
        self.size = self.draw.randrange(270, 300)
        flags = "--keep-model", "--retrain", "--vocab-size", self.size
        self.finish("run", CORPUS, *flags, retrains=True)

    def try_another_model(self):
        self.tokmill.json("run", CORPUS, "--out", self.out, "--until", "train", "--vocab-size", 265)
        self.check()
        self.run()

    def clean(self):
        assert self.tokmill("clean", self.out, "--keep", 1).code == 0
        self.check()

    def copy(self):
        old, self.out = self.out, Path(f"{self.out}-copy")
        shutil.copytree(old, self.out, symlinks=self.draw.random() < 0.5)
        shutil.rmtree(old)
        self.check()

    def lose_link(self):
        self.run()
        (self.out / "latest").unlink()
        self.add_file()
        self.run()

    def kill(self):
        self.add_file()
        with start("run", CORPUS, "--out", self.out, "--keep-model") as run:
            assert run.stderr.readline().startswith("Dashboard")
            with suppress(TimeoutExpired):
                run.wait(self.draw.uniform(0, 1.5))
            run.kill()
        Lock(self.out / ".tokmill/lock").close()
        train, valid = splits(self.out)
        assert train | valid in (self.published, self.corpus())
        self.run()


ACTIONS = [
    *(Folder.add_file, Folder.append, Folder.edit, Folder.rename, Folder.shrink, Folder.run),
    *(Folder.change_format, Folder.stage, Folder.retrain_stage, Folder.retrain, Folder.clean),
    *(Folder.try_another_model, Folder.copy, Folder.lose_link, Folder.kill),
]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 5))]
)
def test_promises_hold_through_any_history(tokmill, seed):
    folder = Folder(tokmill, seed)
    for action in folder.draw.sample(ACTIONS * 2, 2 * len(ACTIONS))[: None if seed else 18]:
        action(folder)
    folder.run()
    assert tokmill("verify", folder.out).code == 0
