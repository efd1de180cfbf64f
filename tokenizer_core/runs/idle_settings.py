"""Settings that would do nothing in this run, for want of the input or the model that they are for.

Conflicts that show in the settings alone are refused in `settings/`.
"""

from collections.abc import Iterator
from itertools import groupby

from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.fields import settings_used_by
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.runs.inputs import Inputs
from tokenizer_core.runs.model_source import ModelSource
from tokenizer_core.settings.base import flag
from tokenizer_core.settings.calls import word_lists_of
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.run import CUTTING, DRAWING
from tokenizer_core.settings.sharding import ShardingSettings

_NO_SUCH_FILE = "no input is of a kind that it is for"


def refuse_idle(names: set[str], model: ModelSource, inputs: Inputs) -> None:
    """`names` are the settings that the user has just given."""
    settings = model.recipe.settings
    for name, reason in _idle(model, inputs.files):
        if name in names and settings.changed(name):
            raise TokmillError(f"{flag(name)} would do nothing: {reason}. Leave it out.")
    for dataset in settings.datasets if inputs.files else ():
        files = [file for file in inputs.files if file.dataset == dataset.name]
        for name in sorted({*ReadingSettings.model_fields} - settings_used_by(files)):
            if dataset.changed(name):
                raise TokmillError(
                    f"dataset {dataset.name!r}: {name} would do nothing: {_NO_SUCH_FILE}."
                )


def _idle(model: ModelSource, files: list[SourceFile]) -> Iterator[tuple[str, str]]:
    settings = model.recipe.settings
    if not settings.keep_model:
        yield "allow_shrinking", "only --keep-model looks for lost documents"
    if not settings.tokenizer:
        yield "word_tables", "a run makes them unless it has --tokenizer"
    if not (settings.makes_words or settings.dedup == "near"):
        yield from (
            (name, "--tokenizer cuts words only with --word-tables or --dedup near")
            for name in CUTTING
        )
    elif not settings.makes_words and settings.segmenter == "pattern":
        yield "segmenter", "under pattern, --dedup near goes by the words of mixed"
    if not (word_lists_of(settings) or settings.counts):
        yield "word_list_encoding", "no dictionary, stop list or count table is read"
    samples = any(repeat % 1 for repeat in settings.repeats.values())
    if not (model.subsamples or samples or settings.shuffle or settings.enable_sampling):
        yield "seed", "nothing is shuffled or sampled"
    if not settings.has_text:
        of_text = [*ReadingSettings.model_fields, *ShardingSettings.model_fields, *DRAWING, "dedup"]
        if settings.chosen_segmenter == "mixed" and not settings.traits.whole_words:
            of_text += ["user_dict", "main_dict", "hmm"]  # The model does not store them.
        yield from ((n, "--counts gives no text") for n in of_text if n != "on_error")
    elif files:
        own = {dataset.name: dataset.model_fields_set for dataset in settings.datasets}
        used: set[str] = set()
        for dataset, some in groupby(files, lambda file: file.dataset):
            used |= settings_used_by(list(some)) - own.get(dataset, set())
        yield from ((n, _NO_SUCH_FILE) for n in ReadingSettings.model_fields if n not in used)
