"""What an install holds, and what the checkers see of it."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.installs.conftest import WAYS, output, site_packages

PACKAGES = ["tokenizer_core", "tokmill"]

IMPORTABLE = """
import json, pkgutil, sys
places = [place for place in sys.path if place.startswith(tuple(sys.argv[1:]))]
print(json.dumps({one.name: one.module_finder.path for one in pkgutil.iter_modules(places)}))
"""

USERS_PROGRAM = """import tokmill
from tokmill import Tokenizer
size: int = tokmill.run("corpus", out="out", vocab_size=300).tokenizer.vocab_size
Tokenizer.train(["a text"], algorithm="bpe", vocab_size=300)
tokmill.run("corpus", vocab_sise=300)
tokmill.run("corpus", vocab_size="many")
Tokenizer.train(["a text"], vocab_sise=300)
Tokenizer.train(["a text"], vocab_size="many")
"""
# Reading these would take most of the time, and they decide nothing here.
MYPY_SETTINGS = """[mypy]
[mypy-prefect.*,polars.*,numba.*,numpy.*,pyarrow.*,rich.*,tokenizers.*,huggingface_hub.*]
follow_imports = skip
follow_imports_for_stubs = True
"""


def files_in(folder):
    found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in found if path.is_file()}


@pytest.mark.parametrize("way", [*WAYS, "editable"])
def test_an_install_holds_our_two_packages_whole_and_nothing_else(installed, source, way):
    folder = installed(way)
    script = [folder / "bin/python", "-I", "-c", IMPORTABLE, folder, source]
    places = json.loads(output(*script, cwd=folder))
    assert sorted(places) == PACKAGES
    [place] = map(Path, set(places.values()))
    assert place == (source / ".installed" if way == "editable" else site_packages(folder))
    # A folder without __init__.py is importable too.
    assert sorted(path.name for path in place.glob("*/") if path.name.isidentifier()) == PACKAGES

    assert files_in(place / "tokenizer_core") == files_in(source / "tokenizer_core")
    for name in "flows", "tasks":
        assert files_in(place / "tokmill" / name) == files_in(source / name) != {}
    for name in "py.typed", "text/characters.json", "reporting/templates/run.html":
        assert (place / "tokenizer_core" / name).is_file()
    assert (place / "tokmill/py.typed").is_file()
    assert output(folder / "bin/tokmill", "--help", cwd=folder).startswith("Usage: tokmill")


def test_a_users_type_checker_knows_our_keywords(installed, tmp_path):
    (tmp_path / "mine.py").write_text(USERS_PROGRAM)
    (tmp_path / "mypy.ini").write_text(MYPY_SETTINGS)
    python = installed("wheel") / "bin/python"
    told = output(python, "-m", "mypy", "mine.py", cwd=tmp_path, code=1)
    assert re.findall(r"mine.py:(\d+): error: .*\[(.*)\]", told) == [
        ("5", "call-arg"),
        ("6", "arg-type"),
        ("7", "call-arg"),
        ("8", "arg-type"),
    ]


@pytest.mark.slow
def test_our_own_checkers_read_through_the_links_to_flows_and_tasks(source, tmp_path):
    copy = shutil.copytree(source, tmp_path / "copy", symlinks=True)
    for name in "flows", "tasks":
        (copy / name / "planted.py").write_text('import tokmill.launching\n\nsize: int = "text"\n')
    types = output(sys.executable, "-m", "mypy", cwd=copy, code=1)
    layers = output(Path(sys.executable).with_name("lint-imports"), cwd=copy, code=1)
    for name in "flows", "tasks":
        assert f"{name}/planted.py:3: error" in types
        assert f"tokmill.{name}.planted -> tokmill.launching" in layers
