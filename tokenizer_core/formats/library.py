"""A tokenizer.json that our kernels cannot express, run by the tokenizers library (0.23 or 1.x)."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
lazy import polars as pl

from tokenizer_core.algorithms.codec import EncodeKeywords, PadsBatches
from tokenizer_core.algorithms.companions import Companions, Json
from tokenizer_core.algorithms.encoding.encoded import Encoded, Sampling
from tokenizer_core.algorithms.encoding.id_lists import flat_ids, not_ids
from tokenizer_core.algorithms.encoding.padding import pad_id_in
from tokenizer_core.algorithms.model import Model
from tokenizer_core.errors import InexpressibleError, TokmillError, UnknownIdError
from tokenizer_core.formats import MAIN_FILES
from tokenizer_core.formats.exporting import save_files
from tokenizer_core.formats.exports.common import Export
from tokenizer_core.kernels.arrays import running_total
from tokenizer_core.kernels.strings import Strings, Texts, batches, one_text
from tokenizer_core.kernels.threads import thread_count
from tokenizer_core.settings.calls import refuse_others

_BATCH_BYTES = 1 << 20  # The library keeps about 100 bytes for each token of a batch.
_HIDDEN = "\U0010ffff\ufdd0\U0010fffe"  # Noncharacters, which are set aside for such inner uses.


def _hide_special_tokens(content: Json) -> Json:
    """Rename them: a model's own vocabulary lists them too, and would find `</s>` in a text."""
    model, added = dict(content["model"]), content.get("added_tokens", [])
    pairs = (m.split(" ") if isinstance(m, str) else m for m in model.get("merges", []))
    merged = {token for pair in pairs for token in (*pair, "".join(pair))}
    special = {token["content"] for token in added if token.get("special")} - merged

    def rename(token: Any) -> Any:
        return _HIDDEN + token if token in special and len(token) > 1 else token

    if isinstance(model["vocab"], dict):
        model["vocab"] = {rename(token): i for token, i in model["vocab"].items()}
        model["unk_token"] = rename(model.get("unk_token"))
    else:
        model["vocab"] = [(rename(token), score) for token, score in model["vocab"]]
    added = [token | {"content": rename(token["content"])} for token in added]
    return content | {"model": model, "added_tokens": added, "post_processor": None}


class LibraryTokenizer(PadsBatches):
    """The encoding and decoding part of `Tokenizer`. The library chooses its own thread count."""

    def __init__(
        self,
        content: Json,
        name: str,
        reason: str,
        bos_id: int | None = None,
        eos_id: int | None = None,
        files: dict[str, str] | None = None,
    ) -> None:
        self._as_given, self.files = content, files or {}  # `save` writes these.
        self.content: Json = content | {"truncation": None, "padding": None}
        self._name, self._reason = name, reason
        self.bos_id, self.eos_id = bos_id, eos_id
        self.notices = [
            f"{name} runs through the tokenizers library, which is many times slower than "
            f"tokmill's kernels, because {reason}."
        ]
        self._plain = self._build(self.content)
        with self.errors_named():
            self.ids: dict[str, int] = self._plain.get_vocab()
        self.tokens = {i: token for token, i in self.ids.items()}
        self.vocab_size = max(self.tokens, default=-1) + 1
        self.unk_id = self._unknown_id(content["model"])

    def _unknown_id(self, model: Json) -> int | None:
        """Unigram names it by its id, and the other models by its token."""
        match model:
            case {"unk_id": int(unk_id)} if unk_id in self.tokens:
                return unk_id
            case {"unk_token": str(token)}:
                return self.ids.get(token)
        return None

    @cached_property
    def pad_id(self) -> int:
        sections = {"padding": self._as_given.get("padding")}
        companions = Companions.model_construct(sections=sections, files=self.files)
        special = [t["content"] for t in self.content.get("added_tokens", []) if t.get("special")]
        return pad_id_in(companions, special, self.token_to_id, self.eos_id, self.unk_id)

    def __reduce__(self) -> tuple[Any, ...]:
        named = self._name, self._reason, self.bos_id, self.eos_id
        return type(self), (self._as_given, *named, self.files)

    def __repr__(self) -> str:
        return f"<LibraryTokenizer: {self.vocab_size:,} tokens>"

    @property
    def model(self) -> Model:
        raise InexpressibleError(
            f"{self._name}: this runs through the tokenizers library ({self._reason}), so it "
            "can only encode and decode."
        )

    @contextmanager
    def errors_named(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt, SystemExit, MemoryError:
            raise
        except BaseException as error:  # A panic in Rust is no Exception.
            raise TokmillError(
                f"{self._name}: damaged, or unknown to the tokenizers library: {error}"
            ) from None

    def _build(self, content: Json) -> Any:
        try:
            import tokenizers
        except ImportError:
            raise TokmillError(
                f"{self._name}: this needs the tokenizers library, because {self._reason}. "
                "Install it: pip install 'tokmill[hf]'."
            ) from None
        with self.errors_named():
            built = tokenizers.Tokenizer.from_str(json.dumps(content))
            return built.compile() if hasattr(built, "compile") else built

    @cached_property
    def text_only(self) -> Any:
        with self.errors_named():
            content = _hide_special_tokens(self.content)
        return self._build(content)

    def token_to_id(self, token: str) -> int | None:
        return self.ids.get(token)

    def id_to_token(self, token_id: int) -> str:
        if token_id not in self.tokens:
            raise UnknownIdError.among(token_id, self.vocab_size)
        return self.tokens[token_id]

    def encode_texts(
        self,
        texts: Texts,
        *,
        workers: int | None = None,
        bos: bool = False,
        eos: bool = False,
        allow_special: bool = False,
        end_id: int | None = None,
        enable_sampling: bool = False,
        sampling: object = None,
        alpha: float = 0.1,
        nbest_size: int = -1,
        seed: int | None = None,
        seeds: object = None,
        **others: Any,
    ) -> Encoded:
        refuse_others("this call", others, EncodeKeywords)
        thread_count(workers)
        if enable_sampling or sampling or (alpha, nbest_size, seed) != (*Sampling(), None):
            raise TokmillError(f"{self._name}: runs through the tokenizers library: no sampling.")
        for wanted, token_id, role in (bos, self.bos_id, "bos"), (eos, self.eos_id, "eos"):
            if wanted and token_id is None:
                raise TokmillError(f"{self._name}: its files name no {role} token.")
        before = [self.bos_id] if bos else []
        end_id = self.eos_id if eos else end_id
        after = [] if end_id is None else [end_id]
        library = self._plain if allow_special else self.text_only
        encode_batch = getattr(library, "encode_batch_fast", library.encode_batch)

        def encode(batch: Texts) -> Encoded:
            strings = Strings.from_texts(batch).to_arrow().to_pylist()
            with self.errors_named():
                found = encode_batch(strings, add_special_tokens=False)
            rows = [before + encoding.ids + after for encoding in found]
            offsets = running_total(np.fromiter(map(len, rows), np.int64, len(rows)))
            return Encoded(np.fromiter(chain.from_iterable(rows), np.uint32, offsets[-1]), offsets)

        return Encoded.concatenate(encode(batch) for _, batch in batches(texts, _BATCH_BYTES))

    def encode_batch(self, texts: Texts, **options: Any) -> pl.Series:
        return self.encode_texts(texts, **options).to_series()

    def encode(self, text: str, **options: Any) -> list[int]:
        return self.encode_texts(one_text(text), **options).ids.tolist()

    def tokenize(self, text: str, **options: Any) -> list[str]:
        return list(map(self.id_to_token, self.encode(text, **options)))

    def decode(self, ids: Iterable[int], *, skip_special: bool = False) -> str:
        try:
            ids = ids.tolist() if hasattr(ids, "tolist") else list(ids)
            unknown = set(ids).difference(self.tokens)
        except TypeError:
            raise not_ids(ids) from None
        if unknown:  # The library would drop them in silence.
            raise UnknownIdError.among(unknown.pop(), self.vocab_size)
        with self.errors_named():
            return self._plain.decode(ids, skip_special_tokens=skip_special)

    def decode_batch(
        self, ids: Any, *, skip_special: bool = False, workers: int | None = None
    ) -> pl.Series:
        thread_count(workers)
        flat, offsets = flat_ids(ids)
        rows = (flat[start:end] for start, end in pairwise(offsets.tolist()))
        texts = [self.decode(row, skip_special=skip_special) for row in rows]
        return pl.Series("text", texts, pl.String)

    def save(self, folder: str | PathLike[str]) -> None:
        export = Export(json.dumps(self._as_given), {}, [], self.files)
        files = export.files(Path(MAIN_FILES["hf"]))
        save_files(files, b"".join(files.values()), Path(folder))
