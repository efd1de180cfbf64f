"""From settings to a model: what segment, count, vocab and train do, with one set of checks.

The flow's tasks and the Python calls both work through a `Recipe`. They differ only in whether the
tables between the stages are files. Making one loads no kernel, so a cached run pays for none.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.registry import ALGORITHMS
from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.algorithms import LOSSLESS, ONLY_FOR, TRAITS
from tokenizer_core.settings.base import flag
from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokenizer_core.text.dictionary import lines_of, rules_of
from tokenizer_core.text.rules import Rules

if TYPE_CHECKING:
    import polars as pl

    from tokenizer_core.counting.vocab import Frame
    from tokenizer_core.kernels.strings import Strings
    from tokenizer_core.text.segmented import Segmented

S = TypeVar("S", bound=TokenizingSettings)


class Trained(NamedTuple):
    model: Model
    notices: list[str]


class Recipe(Generic[S]):
    """Settings with the files that they name read once, and fitted to the model to extend."""

    def __init__(self, settings: S, base: Model | None = None) -> None:
        self.notices: list[str] = []
        self.settings, self.base, self.rules = settings, base, rules_of(settings, self.notices)
        if base:
            self._fit_to(base)
        encoding = settings.word_list_encoding
        lines = {line for path in settings.stop_words for _, line in lines_of(path, encoding)}
        self.stop_lines = sorted(lines)
        if base and lines and self.stop_words != base.stop_words:
            raise TokmillError("--stop-words does not go with --extend: the model keeps its own.")

    def _fit_to(self, base: Model) -> None:
        """An extension cuts and normalises as its base does. jieba may guide a `pattern` model."""
        settings, steps = self.settings, base.rules.steps
        if not base.traits.extendable:
            kinds = ", ".join(name for name, traits in TRAITS.items() if traits.extendable)
            raise TokmillError(f"--extend is for {kinds} models, not for {base.algorithm}.")
        if "algorithm" in settings.model_fields_set and settings.algorithm != base.algorithm:
            raise TokmillError(f"--extend: that model is {base.algorithm}. Leave out --algorithm.")
        guided = not base.traits.whole_words and base.rules.name == "pattern"
        names = (None, base.rules.name, *(("mixed", "jieba") if guided else ()))
        if settings.segmenter not in names or not {*self.rules.steps} <= {*steps}:
            raise TokmillError(
                "--extend cuts and normalises text as that model does. Leave out --segmenter, "
                "--lowercase, --normal-form and --strip-accents."
            )
        if name := next(_unused_in_extending(settings, self.rules, base, guided), None):
            raise TokmillError(
                f"{flag(name)} does not go with --extend, which keeps that as the model has it."
            )
        whole = tuple(base.tokens[i] for i in base.added_ids) or base.rules.whole
        rules = self.rules if guided else base.rules
        self.rules = rules.model_copy(update={"steps": steps, "whole": whole})
        taken = {
            "algorithm": base.algorithm,
            "segmenter": self.rules.name,
            "lowercase": "lower" in steps,
            "normal_form": next((step for step in steps if step in ("nfc", "nfkc")), None),
            "strip_accents": "strip_accents" in steps,
        }
        self.settings = settings.model_copy(update=taken)

    @cached_property
    def stop_words(self) -> list[str]:
        """Normalised as the text is."""
        if not self.stop_lines:
            return []
        from tokenizer_core.text.normalising import Normaliser

        normal = set(map(Normaliser(self.rules.steps).text, self.stop_lines))
        return sorted(normal - {"", *self.settings.reserved_tokens})

    @property
    def reads_corpus(self) -> bool:
        """Whether training reads the documents again, for merges across words."""
        if self.base and not self.base.traits.whole_words:
            return self.rules.name in LOSSLESS
        return self.settings.chosen_phrase_share > 0

    def vocab(self, frequencies: Frame) -> Frame:
        from tokenizer_core.counting.vocab import vocab_table

        return vocab_table(frequencies, self.settings, self.stop_words)

    def train(
        self,
        vocab: pl.LazyFrame,
        total_count: int,
        corpus: Iterable[Segmented | Strings] | None,
        workers: int | None,
    ) -> Trained:
        """`corpus` is the training documents, unless there is only a table of counts."""
        import polars as pl

        if vocab.filter(pl.col("count") > 0).head(1).collect().is_empty():
            raise TokmillError("there are no words to train on. Check the input, and --min-freq.")
        settings, base = self.settings, self.base
        corpus = corpus if self.reads_corpus else None
        if base and corpus is not None and settings.min_freq:
            raise TokmillError("--min-freq does not go with --extend, which learns from the text.")
        training = Training(
            settings, self.rules, self.stop_words, vocab, total_count, corpus, workers
        )
        del vocab
        algorithm = ALGORITHMS[settings.algorithm]
        model = algorithm.extend(base, training) if base else algorithm.train(training)
        asked = len(base.tokens) + (settings.add_tokens or 0) if base else settings.chosen_size
        if len(model.tokens) < asked and (base or not settings.traits.whole_words):
            training.notices.append(
                f"The corpus is too small for {asked:,} tokens, so the model is smaller: "
                f"it has {len(model.tokens):,}."
            )
        return Trained(model, training.notices)


def _unused_in_extending(
    settings: TokenizingSettings, asked: Rules, base: Model, guided: bool
) -> Iterator[str]:
    """A setting that only restates the model may stay, so that one config serves for both."""

    def tokens(*ids: int | None) -> list[str]:
        return [base.tokens[i] for i in ids if i is not None]

    has_dictionaries = guided or all(
        getattr(asked, name) == getattr(base.rules, name)
        for name in ("hmm", "main_words", "user_words")
    )
    agrees = {
        "special_tokens": {*settings.special_tokens} <= {*tokens(*base.special_ids)},
        "added_tokens": {*settings.added_tokens} <= {*tokens(*base.added_ids)},
        "unk_token": settings.unk_token in tokens(base.unk_id),
        "bos_token": settings.bos_token in tokens(base.bos_id),
        "eos_token": settings.eos_token in tokens(base.eos_id),
        "word_end": settings.word_end in tokens(base.word_end_id),
        "alphabet": (settings.alphabet == "bytes") == base.byte_level,
        "byte_fallback": settings.byte_fallback == base.byte_fallback,
        "subsample": settings.subsample == base.subsample,
        **dict.fromkeys(("character_coverage", "phrase_share"), False),
        **dict.fromkeys(("user_dict", "main_dict", "hmm"), has_dictionaries),
        **{name: False for name, kinds in ONLY_FOR.items() if base.algorithm not in kinds},
    }
    return (name for name, agreed in agrees.items() if not agreed and settings.changed(name))
