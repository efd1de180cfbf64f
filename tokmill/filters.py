"""`tokmill segment`, `encode` and `decode`: a line out for each line in, without Prefect."""

from __future__ import annotations

import secrets
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.run import CUTTING, DRAWING
from tokenizer_core.settings.source import SourceSettings
from tokmill.options import given, json_flag, setting_flags
from tokmill.terminal import announce_compiling, tell

if TYPE_CHECKING:
    import polars as pl

    from tokenizer_core.corpus.documents import Documents

_READING = [name for name in ReadingSettings.model_fields if name != "chunk_size"]
_NORMALISING = ("lowercase", "normal_form", "strip_accents")
_file = click.argument("file", required=False)


def _read(file: str | None, settings: ReadingSettings) -> Iterator[Documents]:
    from tokenizer_core.corpus.reading import read_stream

    for documents in read_stream(file, settings):
        for account in documents.accounts:
            for line, reason, action in account.problems:
                tell(f"{account.source}:{line}: {action}: {reason}")
        if len(documents):
            yield documents


def _write(column: pl.Series, as_json: bool) -> None:
    """As JSON Lines, or each text as it is."""
    text = column.to_frame().write_ndjson() if as_json else column.str.join("\n").item() + "\n"
    # Under PYTHONUNBUFFERED, sys.stdout.buffer may take a part and drop the rest.
    with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
        stdout.write(text.encode())


@click.command()
@_file
@json_flag
@setting_flags([*CUTTING, *_NORMALISING, *_READING])
def segment(file: str | None, as_json: bool, **flags: Any) -> None:
    """Print each line's words with spaces between them, from FILE or standard input.

    With --json, a line is {"words": [...]}, and whitespace is shown too.
    """
    import polars as pl

    from tokenizer_core.text.dictionary import rules_of
    from tokenizer_core.text.segmenter import Segmenter, unmatchable_notice

    settings = SourceSettings.checked(**given(flags))
    announce_compiling()
    segmenter = Segmenter.from_rules(rules_of(settings))
    if segmenter.rules.user_words and segmenter.unmatchable:
        tell(unmatchable_notice(segmenter))
    for documents in _read(file, settings):
        words = segmenter.cut_batch(documents.texts)
        if not as_json:
            spaced = pl.first().list.join(" ").str.replace_all(r"\s{2,}|[^\S ]", " ")
            words = words.to_frame().select(spaced.str.strip_chars(" ")).to_series()
        _write(words, as_json)


@click.command()
@click.argument("model")
@_file
@json_flag
@click.option("--tokens", is_flag=True, help='Print {"tokens": [...]} in place of ids.')
@click.option("--bos", is_flag=True, help="Start each line with the model's first token.")
@click.option("--eos", is_flag=True, help="End each line with the model's end token.")
@click.option("--allow-special", is_flag=True, help="Let text spell a special token.")
@setting_flags([*DRAWING, *_READING])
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
    import numpy as np
    import polars as pl

    from tokenizer_core.formats.loading import open_tokenizer
    from tokenizer_core.kernels.hashing import document_seeds, hash_texts
    from tokenizer_core.models.encoded import Sampling

    # Unigram takes every sampling setting. The model itself refuses what it cannot do.
    values = {"algorithm": "unigram", "seed": secrets.randbits(63)} | given(flags)
    settings = SourceSettings.checked(**values)
    announce_compiling()
    tokenizer = open_tokenizer(model)
    options: dict[str, Any] = {"bos": bos, "eos": eos, "allow_special": allow_special}
    for documents in _read(file, settings):
        if settings.enable_sampling:
            hashes = hash_texts(documents.texts)
            options["seeds"] = document_seeds(settings.seed, hashes, documents.ordinal)
            options["sampling"] = Sampling(settings.alpha, settings.nbest_size)
        encoded = tokenizer.encode_texts(documents.texts, **options)
        ids = encoded.to_series()
        if tokens:
            spelt = {i: tokenizer.id_to_token(i) for i in np.unique(encoded.ids).tolist()}
            spell = pl.element().replace_strict(spelt, return_dtype=pl.String)
            _write(ids.list.eval(spell).alias("tokens"), True)
        else:
            _write(ids if as_json else ids.cast(pl.List(pl.String)).list.join(" "), as_json)


@click.command()
@click.argument("model")
@_file
@json_flag
@click.option("--skip-special", is_flag=True, help="Leave out special tokens.")
def decode(model: str, file: str | None, as_json: bool, skip_special: bool) -> None:
    """Print the text of each line of ids, from FILE or standard input.

    With --json, a line is {"text": "..."}, so a text that has line ends stays on one line.
    """
    import polars as pl

    from tokenizer_core.formats.loading import open_tokenizer

    announce_compiling()
    tokenizer = open_tokenizer(model)
    for documents in _read(file, ReadingSettings.checked()):
        fields = pl.Series(documents.texts).str.extract_all(r"[^\s,\[\]]+")
        ids = fields.cast(pl.List(pl.Int64), strict=False)
        known = pl.element().is_between(0, tokenizer.vocab_size - 1).fill_null(False)
        are_known = ids.list.eval(known)
        if (row := are_known.list.all().index_of(False)) is not None:
            bad = fields[row].filter(~are_known[row])[0]
            raise TokmillError(
                f"{file or '<stdin>'}:{documents.row[row]}: {bad[:40]!r} is not an id: "
                f"this model has ids 0 to {tokenizer.vocab_size - 1}."
            )
        _write(tokenizer.decode_batch(ids, skip_special=skip_special), as_json)
