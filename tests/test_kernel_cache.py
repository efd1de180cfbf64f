import os
import subprocess
import sys

from tests.conftest import ROOT

SCRIPT = """
from tokenizer_core.kernels import hashing
print(hashing.hash_texts(["", "a", "在纽约生活 and more"]).tolist())
print(len(hashing._hash_each.stats.cache_hits))
"""


def test_kernels_are_kept_and_a_truncated_one_is_compiled_again(tmp_path):
    def run():
        env = {**os.environ, "TOKMILL_CACHE": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", SCRIPT], cwd=ROOT, env=env, capture_output=True, check=True
        )
        hashes, hits = done.stdout.rsplit(maxsplit=1)
        return hashes, int(hits)

    hashes, hits = run()
    assert hits == 0
    assert run() == (hashes, 1)
    for file in tmp_path.glob("*/kernel-*"):
        file.write_bytes(file.read_bytes()[:100])
    assert run() == (hashes, 0)


ELSEWHERE = {
    "__init__.py": "",
    "step.py": "from tokenizer_core.kernels.jit import inline\n@inline\ndef step(): return 1",
    "outer.py": "from tokenizer_core.kernels.jit import kernel\nfrom mine.step import step\n"
    "@kernel\ndef outer(): return step() + 10",
}


def test_an_edit_to_a_kernel_or_its_callee_takes_effect_in_any_folder(tmp_path):
    (tmp_path / "mine").mkdir()
    env = os.environ | {"TOKMILL_CACHE": str(tmp_path), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-B", "-c", "from mine.outer import outer; print(outer())"]
    for old, new, expected in ("", "", 11), ("return 1", "return 2", 12), ("10", "20", 21):
        for name, source in ELSEWHERE.items():
            (tmp_path / "mine" / name).write_text(source.replace(old, new))
        assert int(subprocess.check_output(command, cwd=tmp_path, env=env)) == expected
