"""The settings in groups, for the run forms and for --help. Nothing here imports Prefect."""

from collections.abc import Iterable

from tokenizer_core.settings.algorithms import ONLY_FOR
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.run import CLEANING, CUTTING, DRAWING
from tokenizer_core.settings.sharding import ShardingSettings
from tokenizer_core.settings.tokenizing import ADAPTING, TokenizingSettings

COMMON = "Common"
_TOKENS = [name for name in TokenizingSettings.model_fields if name.endswith(("_token", "_tokens"))]

# A setting is in the first group that has it. A new one follows the class that declares it.
_MEMBERS: dict[str, Iterable[str]] = {
    COMMON: (
        *("inputs", "out", "algorithm", "algorithms", "vocab_size", "vocab_sizes", "tokenizer"),
        *("tokenizers", "held_out", "shard_format", "valid_fraction", "keep_model", "retrain"),
    ),
    "Reading": ("datasets", "dedup", *ReadingSettings.model_fields),
    "Words": (
        *(*CUTTING, "lowercase", "normal_form", "strip_accents", "counts", "min_freq"),
        *CLEANING,
    ),
    "Extending and shrinking": ADAPTING,
    "Special tokens": (*_TOKENS, "chat_template"),
    "Sampling": DRAWING,
    "Training": ("superword_shares", *ONLY_FOR, *TokenizingSettings.model_fields),
    "Shards": ShardingSettings.model_fields,
    "Scoring": ("gold", "held_out_size", "bigram_size"),
}
_THE_REST = "Running"
TITLES = (*_MEMBERS, _THE_REST)


def in_groups(names: Iterable[str]) -> dict[str, list[str]]:
    """The names by the title of their group, the common ones first."""
    left = dict.fromkeys(names, True)
    groups = {
        title: [name for name in members if left.pop(name, False)]
        for title, members in _MEMBERS.items()
    }
    return {title: found for title, found in (groups | {_THE_REST: list(left)}).items() if found}
