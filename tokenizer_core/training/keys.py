"""What the vocab and train stages read of the settings, for cache keys. Imports no kernel."""

from typing import Any

from tokenizer_core.settings.tokenizing import LOSSLESS, WHOLE_WORD, TokenizingSettings
from tokenizer_core.text.dictionary import encoding_of, lines_of, rules_of

# Read elsewhere, or files that count by their contents and not by their paths.
_NOT_FOR_TRAINING = {
    *("user_dict", "main_dict", "stop_words", "extend"),
    *("seed", "enable_sampling", "alpha", "nbest_size"),
}


def vocab_key(settings: TokenizingSettings) -> dict[str, Any]:
    key: dict[str, Any] = {"reserved": settings.reserved_tokens, "min_freq": settings.min_freq}
    if settings.algorithm in WHOLE_WORD:
        encoding = encoding_of(settings)
        lines = {line for path in settings.stop_words for _, line in lines_of(path, encoding)}
        steps = rules_of(settings).steps if lines else ()
        key |= {"size": settings.chosen_size, "stop_words": sorted(lines), "steps": steps}
    return key


def training_key(settings: TokenizingSettings) -> dict[str, Any]:
    read = set(TokenizingSettings.model_fields) - _NOT_FOR_TRAINING
    resolved = {"segmenter": settings.chosen_segmenter, "vocab_size": settings.chosen_size}
    return {
        **settings.model_dump(mode="json", include=read),
        **resolved,
        "rules": rules_of(settings).model_dump_json(),
        "vocab": vocab_key(settings),
    }


def reads_corpus(settings: TokenizingSettings) -> bool:
    """Whether training reads the documents again, for merges across words."""
    if settings.extend and settings.algorithm not in WHOLE_WORD:
        return settings.chosen_segmenter in LOSSLESS
    return settings.chosen_phrase_share > 0
