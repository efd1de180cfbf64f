"""The settings as typed keywords, so that editors and `help()` show what each call takes.

The models beside this file check the values, and hold the defaults and the descriptions.
"""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any, Literal, Required, TypedDict

from tokenizer_core.settings.algorithms import AlgorithmName, PatternName, SegmenterName
from tokenizer_core.settings.reading import OnError, ReadingKeywords
from tokenizer_core.settings.run import Dedup, Settings, Stage
from tokenizer_core.settings.sharding import ShardFormat

AnyPath = str | PathLike[str]


class SegmentingKeywords(TypedDict, total=False):
    pattern: PatternName | None
    main_dict: AnyPath | None
    hmm: bool
    segmenter_model: AnyPath | None
    word_list_encoding: str
    lowercase: bool
    normal_form: Literal["nfc", "nfkc"] | None
    strip_accents: bool
    added_tokens: Sequence[str]


class CleaningKeywords(TypedDict, total=False):
    stop_words: AnyPath | Iterable[AnyPath]  # Files or, outside a run, the words themselves.
    drop_punctuation: bool
    min_length: int
    keep_spaces: bool


class SegmenterKeywords(SegmentingKeywords, CleaningKeywords, total=False):
    on_error: OnError


class CountingKeywords(ReadingKeywords, SegmentingKeywords, CleaningKeywords, total=False):
    user_dict: AnyPath | Iterable[str] | None  # A file or, outside a run, the words.


class VocabKeywords(CountingKeywords, total=False):
    algorithm: AlgorithmName
    segmenter: SegmenterName | None
    vocab_size: int | None
    min_freq: int
    ban_tokens: AnyPath | Sequence[AnyPath]
    subsample: float | None
    seed: int
    special_tokens: Sequence[str]
    unk_token: str | None
    bos_token: str | None
    eos_token: str | None
    pad_token: str | None
    spare_tokens: int


class TrainingKeywords(VocabKeywords, total=False):
    alphabet: Literal["bytes", "chars"] | None
    word_end: str | None
    single_digits: bool
    space_runs: bool
    byte_fallback: bool | None
    character_coverage: float
    max_token_length: int | None
    criterion: Literal["likelihood", "frequency"]
    min_gain: float
    keep_share: float
    phrase_share: float | None
    superword_share: float
    chat_template: AnyPath | None
    add_tokens: int | None
    memory: int


class DatasetKeywords(ReadingKeywords, total=False):
    name: Required[str]
    inputs: Required[AnyPath | Sequence[AnyPath]]
    tokenizer_share: float | None
    repeat: float


class RunKeywords(TrainingKeywords, total=False):
    counts: AnyPath | None
    tokenizer: AnyPath | None
    extend: AnyPath | None
    shrink: AnyPath | None
    dedup: Dedup
    keep_model: bool
    retrain: bool
    allow_shrinking: bool
    datasets: Sequence[DatasetKeywords]
    until: Stage
    shard_format: ShardFormat
    end_token: str | None
    bos: bool
    allow_special: bool
    word_tables: bool
    shard_size: int | None
    shuffle: bool
    valid_fraction: float
    enable_sampling: bool
    alpha: float
    nbest_size: int
    chunk_size: int
    workers: int | None
    dask: str | None
    publish: str | None


def shows_keywords[F: Callable[..., Any]](keywords: type, **defaults: Any) -> Callable[[F], F]:
    """Spell out a function's `**` parameter in its signature. The function itself is unchanged.

    A keyword's default and description are its setting's, unless a default is given here.
    """

    def decorate(function: F) -> F:
        signature = inspect.signature(function, annotation_format=Format.STRING)
        *parameters, _ = signature.parameters.values()
        lines = [inspect.getdoc(function) or "", ""]
        for name, kind in keywords.__annotations__.items():
            if name in defaults:
                default = defaults[name]
            else:
                default = Settings.model_fields[name].default
                lines.append(f"{name}: {Settings.model_fields[name].description}")
            only = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, only, default=default, annotation=kind))
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__doc__ = "\n".join(lines).strip()
        return function

    return decorate
