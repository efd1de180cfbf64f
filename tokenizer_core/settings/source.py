"""The settings that mean something without an output folder."""

from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.tokenizing import TokenizingSettings


class SourceSettings(ReadingSettings, TokenizingSettings):
    """How to read text and how to tokenize it: all that the Python API and the filters take."""
