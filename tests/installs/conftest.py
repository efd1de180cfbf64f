"""tokmill, installed in each way that users install it, in environments of its own."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from functools import cache
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.pipeline.conftest import plain_environment

WAYS = ["wheel", "sdist", "git"]


def users_environment():
    """Without PYTHONPATH, so that only the install can supply tokmill."""
    return {name: value for name, value in plain_environment().items() if name != "PYTHONPATH"}


def output(*command, cwd, env=None, code=0):
    options = {"cwd": cwd, "env": env or users_environment(), "encoding": "utf-8"}
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    listed = output("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0")[:-1]:
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=0"]
    for command in ["init"], ["add", "."], [*author, "commit", "-m", "all"]:
        output("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def installed(source, tmp_path_factory):
    """Gives the folder of an environment that has tokmill by one way, and our dependencies."""

    def built(kind):
        dist = tmp_path_factory.mktemp("dist")
        output(sys.executable, "-m", "build", "--no-isolation", kind, "-o", dist, cwd=source)
        return list(dist.iterdir())

    requirements = {
        "wheel": lambda: built("--wheel"),
        "sdist": lambda: built("--sdist"),  # pip makes a wheel of it.
        "git": lambda: [f"git+{source.as_uri()}"],
        "editable": lambda: ["-e", source],
    }

    @cache
    def install(way):
        folder = tmp_path_factory.mktemp(way)
        venv.create(folder, symlinks=True)
        # Python does not follow the .pth files in a folder added so, and finds no other tokmill.
        (site_packages(folder) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
        pip = [folder / "bin/python", "-m", "pip", "install", "--no-compile", "--no-cache-dir"]
        output(*pip, *options, *requirements[way](), cwd=folder)
        return folder

    return install


def site_packages(environment):
    return Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
