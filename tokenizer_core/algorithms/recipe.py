"""From settings to a model: what segment, count, vocab and train do, with one set of checks.

The flow's tasks and the Python calls both work through a `Recipe`. They differ only in whether the
tables between the stages are files. Making one loads no kernel, so a cached run pays for none.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

lazy import polars as pl

from tokenizer_core.algorithms.chat import read_template
from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.registry import ALGORITHMS
from tokenizer_core.algorithms.renumbering import with_true_companions
from tokenizer_core.algorithms.reserving import configured, template_notices, with_new_tokens
from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.algorithms import LOSSLESS, ONLY_FOR, TRAITS
from tokenizer_core.settings.base import flag
from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokenizer_core.text.cleaning import Cleaning, normal_stop_words, read_stop_lists
from tokenizer_core.text.dictionary import lines_of, rules_of
from tokenizer_core.text.rules import Rules
lazy from tokenizer_core.algorithms.adapting import adapted
lazy from tokenizer_core.algorithms.banning import ban_notices
lazy from tokenizer_core.counting.vocab import vocab_table
lazy from tokenizer_core.kernels.strings import Strings
lazy from tokenizer_core.text.cleaner import stop_word_notices
lazy from tokenizer_core.text.normalising import Normaliser
lazy from tokenizer_core.text.segmented import Segmented

_PLAIN_TEXT = Rules(name="pattern")  # Its words, end to end, are the text as it was.


class Trained(NamedTuple):
    model: Model
    notices: list[str]


def needs_plain_text(model: Model) -> bool:
    """Whether the model cuts or pads a text before it normalises it, which no stored words show."""
    return bool(model.rules.is_imported_raw or model.rules.space_before or model.verbatim_ids)


class Recipe[S: TokenizingSettings]:
    """Settings with the files that they name read once, and fitted to the model to start from."""

    def __init__(
        self,
        settings: S,
        base: Model | None = None,
        rules: Rules | None = None,
        stop_words: Iterable[str] = (),
    ) -> None:
        """A Python call may bring its own `rules`, and `stop_words` that are in no file."""
        self.notices: list[str] = []
        self.settings, self.base = settings, base
        self.rules = rules or rules_of(settings, self.notices)
        self._flag = "--shrink" if settings.shrink else "--extend"
        if base:
            self._fit_to(base)
        encoding = settings.word_list_encoding
        lines = read_stop_lists(settings.stop_words, encoding) | {*stop_words}
        self.stop_lines = sorted(lines)
        self._ban_lines = {s for path in settings.ban_tokens for _, s in lines_of(path, encoding)}
        if settings.ban_tokens and not self._ban_lines:
            self.notices.append("--ban-tokens lists no string, so nothing is banned.")
        if base and lines and self.stop_words != base.stop_words:
            raise TokmillError(
                f"--stop-words does not go with {self._flag}: the model has its own."
            )

    def keep(self, model: Model) -> None:
        """Cut as a kept model does, since a segmenter may have been revised since it was made.

        A lossless model is given the text back, so any lossless rules serve for it.
        """
        if not self.base and self.rules.name not in LOSSLESS:
            self.rules = model.rules.model_copy(update={"whole": self.rules.whole})

    def check(self) -> None:
        """Refuse now what training would. A kept model is not trained, and needs none of this."""
        _ = self.start
        settings = self.settings
        if (
            settings.segmenter_model
            and (settings.segmenter or settings.traits.segmenter) in LOSSLESS
        ):
            raise TokmillError(
                "--segmenter-model drops whitespace, which this algorithm keeps by default. "
                "Add --algorithm word; or, to train subwords on its words, --segmenter words."
            )

    @cached_property
    def template(self) -> str | None:
        return self.settings.chat_template and read_template(self.settings.chat_template)

    @cached_property
    def start(self) -> Model | None:
        """The base with all that is named for it."""
        settings, base, template = self.settings, self.base, self.template
        if not base:
            return None
        if settings.add_tokens and not base.traits.extendable:
            kinds = ", ".join(name for name, traits in TRAITS.items() if traits.extendable)
            raise TokmillError(f"--add-tokens is for {kinds} models, not for {base.algorithm}.")
        if settings.shrink and base.traits.whole_words:
            raise TokmillError(
                f"--shrink is for subword models: a {base.algorithm} model could not spell what "
                "it lost. Train a new one with --vocab-size."
            )
        start = configured(with_new_tokens(base, settings), settings, template)
        size = len(start.tokens) + (settings.add_tokens or 0)
        if settings.shrink and settings.chosen_size >= size:
            raise TokmillError(
                f"--vocab-size {settings.chosen_size} leaves --shrink nothing to drop: "
                f"the model would have {size} tokens without it."
            )
        if not self._learns and start == base:
            raise TokmillError("--extend would change nothing: that model has all that is named.")
        return start

    @property
    def _learns(self) -> bool:
        return bool(not self.base or self.settings.add_tokens or self.settings.shrink)

    def _fit_to(self, base: Model) -> None:
        """An extension cuts and normalises as its base does. jieba may guide a `pattern` model."""
        settings, steps = self.settings, base.rules.steps
        if "algorithm" in settings.model_fields_set and settings.algorithm != base.algorithm:
            raise TokmillError(
                f"{self._flag}: that model is {base.algorithm}. Leave out --algorithm."
            )
        guided = not base.traits.whole_words and base.rules.name == "pattern"
        names = (None, base.rules.name, *(("mixed", "jieba") if guided else ()))
        if settings.segmenter not in names or not {*self.rules.steps} <= {*steps, "bert_clean"}:
            raise TokmillError(
                f"{self._flag} cuts and normalises text as that model does. Leave out "
                "--segmenter, --lowercase, --normal-form and --strip-accents."
            )
        if name := next(_unused_in_extending(settings, self.rules, base, guided), None):
            raise TokmillError(
                f"{flag(name)} does not go with {self._flag}, which keeps that as the model has it."
            )
        added = [base.tokens[i] for i in base.added_ids] or base.rules.whole
        whole = tuple(dict.fromkeys([*added, *self.rules.whole]))
        rules = self.rules if guided else base.rules
        self.rules = rules.model_copy(update={"steps": steps, "whole": whole})
        if needs_plain_text(base):
            self.rules = self.rules.model_copy(update={"steps": ()}) if guided else _PLAIN_TEXT
        taken = {
            "algorithm": base.algorithm,
            "segmenter": self.rules.name if guided else base.rules.name,
            "lowercase": "lower" in steps,
            "normal_form": next((step for step in steps if step in ("nfc", "nfkc")), None),
            "strip_accents": "strip_accents" in steps,
        }
        self.settings = settings.model_copy(update=taken)

    @cached_property
    def stop_words(self) -> list[str]:
        """Normalised as the text is."""
        return normal_stop_words(self.stop_lines, self.rules, self.settings.reserved_tokens)

    @property
    def cleaning(self) -> Cleaning:
        return Cleaning.of(self.settings, self.stop_words)

    def stop_word_notices(self) -> list[str]:
        if not self.stop_lines:
            return []
        return stop_word_notices(self.rules, self.cleaning)

    @cached_property
    def banned(self) -> list[str]:
        """Normalised as the model's text is."""
        if not self._ban_lines:
            return []
        rules = self.base.rules if self.base else self.rules
        normal = Normaliser(rules.steps, rules.charsmap).text
        return sorted({normal(line).strip() for line in self._ban_lines} - {""})

    @property
    def reads_corpus(self) -> bool:
        """Whether training reads the documents again, for merges across words."""
        if self.base and not self.base.traits.whole_words:
            return self._learns and self.rules.name in LOSSLESS
        return self.settings.chosen_phrase_share > 0 or self.settings.superword_share > 0

    def vocab[Frame: (pl.DataFrame, pl.LazyFrame)](self, frequencies: Frame) -> Frame:
        return vocab_table(frequencies, self.settings, self.stop_words, self.banned)

    def train(
        self,
        vocab: pl.LazyFrame,
        total_count: int,
        corpus: Iterable[Segmented | Strings] | None,
        workers: int | None,
    ) -> Trained:
        """`corpus` is the training documents, unless there is only a table of counts."""
        settings, base, start = self.settings, self.base, self.start
        if self._learns and vocab.filter(pl.col("count") > 0).head(1).collect().is_empty():
            raise TokmillError("there are no words to train on. Check the input, and --min-freq.")
        if settings.superword_share and corpus is None:
            raise TokmillError(
                "superword_share needs text to train on, and a count table has none."
            )
        corpus = corpus if self.reads_corpus else None
        if base and corpus is not None and settings.min_freq:
            raise TokmillError(f"--min-freq does not go with {self._flag}, which reads the text.")
        training = Training(
            settings, self.rules, self.stop_words, vocab, total_count, corpus, workers
        )
        training.banned = self.banned
        del vocab
        if base and start:
            model = with_true_companions(adapted(start, training) if self._learns else start, base)
        else:
            model = ALGORITHMS[settings.algorithm].train(training)
            model = configured(model, settings, self.template)
        notices = [*self._of_size(model), *template_notices(model, self.template)]
        notices += ban_notices(model, base, self.banned)
        return Trained(model, training.notices + notices)

    def _of_size(self, model: Model) -> Iterator[str]:
        settings, start, size = self.settings, self.start, len(model.tokens)
        asked, cause = settings.chosen_size, "The corpus is too small for"
        if start and not settings.shrink:
            asked = len(start.tokens) + (settings.add_tokens or 0)
        elif start and size < asked and not settings.add_tokens:
            cause = "Text can reach fewer than"
        if size < asked and (start or not settings.traits.whole_words):
            yield f"{cause} {asked:,} tokens, so the model is smaller: it has {size:,}."
        elif start and settings.shrink:
            new, wanted = len({*model.tokens} - {*start.tokens}), settings.add_tokens or 0
            if new < wanted:
                yield f"{cause} {wanted:,} new tokens, so the model has {new:,}."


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
        "unk_token": settings.unk_token in tokens(base.unk_id),
        "word_end": settings.word_end in tokens(base.word_end_id),
        "pattern": guided and settings.pattern == base.rules.dialect,
        "single_digits": base.rules.single_digits,
        "space_runs": " " in base.rules.joined_to_space,
        "alphabet": (settings.alphabet == "bytes") == base.byte_level,
        "byte_fallback": settings.byte_fallback == base.byte_fallback,
        "drop_punctuation": base.drop_punctuation,
        "min_length": settings.min_length == base.min_length,
        "keep_spaces": base.rules.keep_spaces,
        "subsample": settings.subsample == base.subsample,
        **dict.fromkeys(("character_coverage", "phrase_share", "keep_share"), False),
        **dict.fromkeys(("criterion", "min_gain", "superword_share"), False),
        "max_token_length": bool(settings.add_tokens or not settings.base_name),
        **dict.fromkeys(
            ("min_freq", "memory", "ban_tokens"),
            bool(settings.add_tokens or not settings.extend or settings.shrink),
        ),
        **dict.fromkeys(("user_dict", "main_dict", "hmm"), has_dictionaries),
        "segmenter_model": asked.learnt == base.rules.learnt,
        **{name: False for name, kinds in ONLY_FOR.items() if base.algorithm not in kinds},
    }
    return (name for name, agreed in agrees.items() if not agreed and settings.changed(name))
