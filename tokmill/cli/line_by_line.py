"""`tokmill segment`, `encode` and `decode`: a line out for each line in, without Prefect."""

import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click
lazy import numpy as np
lazy import polars as pl

from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.calls import word_lists_of
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.run import CLEANING, CUTTING, DRAWING, SourceSettings
from tokmill.cli.options import given, json_flag, setting_flags
from tokmill.cli.terminal import announce_compiling, tell
lazy from tokenizer_core.algorithms.encoding.encoded import Encoded, Sampling
lazy from tokenizer_core.api.options import cutting_settings, read_cleaning
lazy from tokenizer_core.api.segmenter import Segmenter
lazy from tokenizer_core.formats.loading import open_tokenizer
lazy from tokenizer_core.kernels.hashing import document_seeds, hash_texts
lazy from tokenizer_core.kernels.strings import Strings
lazy from tokenizer_core.reading.documents import Documents
lazy from tokenizer_core.reading.files import read_stream
lazy from tokenizer_core.text.cleaner import stop_word_notices
lazy from tokenizer_core.text.dictionary import rules_of
lazy from tokenizer_core.text.lines import NotAnIdError, id_lines, read_id_lines, word_lines

READING = [
    name for name in ReadingSettings.model_fields if name not in ("chunk_size", "keep_fields")
]
_NORMALISING = ("lowercase", "normal_form", "strip_accents")
_file = click.argument("file", required=False)


def _read(file: str | None, settings: ReadingSettings) -> Iterator[Documents]:
    for documents in read_stream(file, settings):
        for account in documents.accounts:
            for line, reason, action in account.problems:
                tell(f"{account.source}:{line}: {action}: {reason}")
        if len(documents):
            yield documents


def _write(parts: Iterable[Any]) -> None:
    # Under PYTHONUNBUFFERED, sys.stdout.buffer may take a part and drop the rest.
    with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
        stdout.writelines(parts)


def _write_json(column: pl.Series) -> None:
    _write([column.to_frame().write_ndjson().encode()])


@click.command()
@_file
@json_flag
@setting_flags([*CUTTING, *_NORMALISING, *CLEANING, *READING])
def segment(file: str | None, as_json: bool, **flags: Any) -> None:
    """Print each line's words with spaces between them, from FILE or standard input.

    The segmenter is `words`, unless another is named. With --json, a line is {"words": [...]},
    with whitespace if the segmenter keeps it.
    """
    values = {"segmenter": "char" if flags["keep_spaces"] else "words"} | given(flags)
    if "stop_words" in values:  # Here they are always files.
        values["stop_words"] = list(map(Path, values["stop_words"]))
    settings, listed = cutting_settings(values)
    if settings.keep_spaces and not as_json:
        raise TokmillError("--keep-spaces needs --json, since plain output parts words by spaces.")
    if settings.changed("word_list_encoding") and not word_lists_of(settings):
        raise TokmillError("--word-list-encoding needs a dictionary or --stop-words.")
    announce_compiling()
    skipped: list[str] = []
    rules = rules_of(settings, skipped)
    segmenter = Segmenter.from_rules(rules, read_cleaning(settings, listed, rules))
    notices = segmenter.splitter.notices + stop_word_notices(rules, segmenter.cleaning)
    for notice in skipped + notices:
        tell(notice)
    for documents in _read(file, settings):
        texts = Strings.trusted(documents.texts)
        if as_json:
            _write_json(segmenter.cut_batch(texts))
        else:
            _write(word_lines(segmenter.splitter, texts))


@click.command()
@click.argument("model")
@_file
@json_flag
@click.option("--tokens", is_flag=True, help='Print {"tokens": [...]} in place of ids.')
@click.option("--bos", is_flag=True, help="Start each line with the model's first token.")
@click.option("--eos", is_flag=True, help="End each line with the model's end token.")
@click.option("--allow-special", is_flag=True, help="Let text spell a special token.")
@setting_flags([*DRAWING, *READING])
def encode(
    model: str,
    file: str | None,
    as_json: bool,
    tokens: bool,
    bos: bool,
    eos: bool,
    allow_special: bool,
    **flags: Any,
) -> None:
    """Print each line's ids, from FILE or standard input.

    MODEL is a model's folder or file, an output folder, or a hub name. Sampling with no --seed
    differs each time.
    """
    # Unigram takes every sampling setting. The model itself refuses what it cannot do.
    values = {"algorithm": "unigram", "seed": secrets.randbits(63)} | given(flags)
    if "seed" in given(flags) and not values.get("enable_sampling"):
        raise TokmillError("--seed needs --enable-sampling.")
    settings = SourceSettings.checked(**values)
    announce_compiling()
    tokenizer = open_tokenizer(model)
    options: dict[str, Any] = {"bos": bos, "eos": eos, "allow_special": allow_special}
    for documents in _read(file, settings):
        texts = Strings.trusted(documents.texts)
        if settings.enable_sampling:
            options["seeds"] = document_seeds(settings.seed, hash_texts(texts), documents.ordinal)
            options["sampling"] = Sampling(settings.alpha, settings.nbest_size)
        encoded = tokenizer.encode_texts(texts, **options)
        if tokens:
            _write_json(_spelt(encoded, tokenizer.id_to_token))
        elif as_json:
            _write_json(encoded.to_series())
        else:
            _write(id_lines(*encoded, tokenizer.vocab_size))


def _spelt(encoded: Encoded, id_to_token: Callable[[int], str | None]) -> pl.Series:
    spelt = {i: id_to_token(i) for i in np.unique(encoded.ids).tolist()}
    spell = pl.element().replace_strict(spelt, return_dtype=pl.String)
    return encoded.to_series().list.eval(spell).alias("tokens")


@click.command()
@click.argument("model")
@_file
@json_flag
@click.option("--skip-special", is_flag=True, help="Leave out special tokens.")
def decode(model: str, file: str | None, as_json: bool, skip_special: bool) -> None:
    """Print the text of each line of ids, from FILE or standard input.

    With --json, a line is {"text": "..."}, so a text that has line ends stays on one line.
    """
    announce_compiling()
    tokenizer = open_tokenizer(model)
    for documents in _read(file, ReadingSettings.checked()):
        try:
            ids = read_id_lines(Strings.trusted(documents.texts), tokenizer.vocab_size)
        except NotAnIdError as bad:
            raise TokmillError(
                f"{file or '<stdin>'}:{documents.row[bad.line]}: {bad.field[:40]!r} is not an id: "
                f"this model has ids 0 to {tokenizer.vocab_size - 1}."
            ) from None
        texts = tokenizer.decode_batch(ids, skip_special=skip_special)
        if as_json:
            _write_json(texts)
        else:
            _write([texts.str.join("\n").item().encode(), b"\n"])
