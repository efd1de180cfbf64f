"""Small models, trained and exported once for all these tests."""

import pytest

from tests.exports.helpers import (
    MODELS,
)
from tests.format_helpers import (
    export,
    train,
)


@pytest.fixture(autouse=True)
def no_tiktoken_cache(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")


@pytest.fixture(scope="package")
def exported(tmp_path_factory):
    """By name: a small model, the folder of its hf export, and what the export said."""
    found = {}
    for name, chosen in MODELS.items():
        ours, folder = train(**chosen), tmp_path_factory.mktemp(name)
        found[name] = ours, folder, export(ours, "hf", folder)
    return found
