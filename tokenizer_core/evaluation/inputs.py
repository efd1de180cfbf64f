"""All of a comparison that can be settled, or refused, before any task runs."""

from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.loading import find_file
from tokenizer_core.reading.sources import Sources
from tokenizer_core.runs.inputs import find_inputs
from tokenizer_core.settings.comparing import CompareSettings


class Files(NamedTuple):
    """`tokenizers` are by the names that they were given."""

    held_out: Sources
    gold: Sources
    tokenizers: dict[str, Path]


# The command line finds them before it starts a server, so that a mistake is refused at once.
FOUND: ContextVar[Files | None] = ContextVar("found", default=None)


def find_files(settings: CompareSettings) -> Files:
    run = settings.reading_run
    trained_on, held_out, gold = (
        find_inputs(run.model_copy(update=changes))
        for changes in (
            {"inputs": settings.inputs, "datasets": settings.datasets},
            {"inputs": settings.held_out, "datasets": [], "keep_fields": []},
            {"inputs": settings.gold, "datasets": [], "keep_fields": [], "document": "line"},
        )
    )
    unseen = {Path(file.path).resolve() for file in (*held_out.files, *gold.files)}
    for file in trained_on.files if unseen else ():
        if Path(file.path).resolve() in unseen:
            raise TokmillError(
                f"{file.path}: is both trained on and scored on, which would flatter the scores. "
                "Leave it out of the input, or leave out --held-out and --gold."
            )
    return Files(held_out, gold, {name: find_file(name).absolute() for name in settings.tokenizers})
