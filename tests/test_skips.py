"""In CI a test that lacks its tool or its corpus fails, and does not pass unseen as a skip."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

CASES = {
    "test_corpus.py": "from tests.conftest import corpus_file\ndef test(): corpus_file('zh')",
    "test_module.py": "import pytest\npytest.importorskip('absent')",
    "test_tool.py": "import pytest\ndef test(): pytest.skip('needs a tool')",
}


@pytest.mark.parametrize(
    ("has_shared", "flags", "summary"),
    [(False, ["--no-skips"], "1 failed, 1 skipped, 1 error"), (True, [], "1 failed, 2 skipped")],
)
def test_what_may_be_skipped(tmp_path, has_shared, flags, summary):
    (tests := tmp_path / "project/tests").mkdir(parents=True)
    shutil.copy(ROOT / "tests/conftest.py", tests)
    for name, text in (CASES | {"__init__.py": ""}).items():
        (tests / name).write_text(text)
    if has_shared:
        (tmp_path / "shared").mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "TOKMILL_CORPORA"}
    command = [sys.executable, "-m", "pytest", "tests", "--continue-on-collection-errors", *flags]
    done = subprocess.run(command, cwd=tests.parent, env=environment, capture_output=True)
    assert f"= {summary} in ".encode() in done.stdout
