"""`report.html`: one offline page about a run."""

import json
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokenizer_core.counting import audit_limits
from tokenizer_core.files.atomic import write_atomically
from tokenizer_core.files.code import code_hash
from tokenizer_core.reporting.pages import write_page
from tokenizer_core.reporting.summary import figures, remarks
from tokenizer_core.runs.history import REPORT, RunOnDisk, figures_path
from tokenizer_core.runs.manifest import Manifest
from tokenizer_core.runs.store import Store
lazy from tokenizer_core.reporting.measuring import measure

_MOST_LISTED = 20
_MOST_REMEMBERED = 8


def write_report(run_folder: Path, manifest: Manifest, store: Store) -> None:
    """Nothing is measured that was measured for the same outputs before."""
    troubled_first = sorted(manifest.inputs, key=lambda account: not account.problems)
    write_page(
        run_folder / REPORT,
        "run.html",
        manifest=manifest,
        counts=manifest.counts,
        limits=audit_limits,
        found=figures(manifest),
        remarks=remarks(manifest),
        datasets=manifest.datasets[:_MOST_LISTED] if len(manifest.datasets) > 1 else [],
        inputs=troubled_first[:_MOST_LISTED],
        settings={
            name: str(value)[:500]
            for name, value in manifest.settings.items()
            if value not in (None, [])
        },
        **_measured(run_folder, manifest, store),
    )


def coverage_url(run: RunOnDisk, store: Store) -> str | None:
    """The coverage plot as a data: URL, if the run counted words."""
    words = _measured(*run, store)["words"]
    return words and "data:image/svg+xml;base64," + b64encode(words["coverage"].encode()).decode()


def _measured(run_folder: Path, manifest: Manifest, store: Store) -> dict[str, Any]:
    """`words` and `tokens`: the plots and lists that the manifest does not have, or None."""
    path = figures_path(store, manifest)
    code = code_hash(__name__)
    with suppress(OSError, ValueError, KeyError):
        return json.loads(path.read_bytes())[code]
    found = measure(run_folder, manifest, store)
    newest_first = sorted(store.figures.glob("*"), key=lambda file: -file.stat().st_mtime)
    for old in newest_first[_MOST_REMEMBERED:]:
        old.unlink()
    write_atomically(path, json.dumps({code: found}))
    return found
