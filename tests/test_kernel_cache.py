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
