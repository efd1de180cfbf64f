"""Tokenizer and shard formats of other tools."""

from typing import Literal

ExportFormat = Literal["hf", "tiktoken", "sentencepiece", "bert"]

MAIN_FILES: dict[ExportFormat, str] = {
    "hf": "tokenizer.json",
    "tiktoken": "tokenizer.tiktoken",
    "sentencepiece": "tokenizer.model",
    "bert": "vocab.txt",
}
HF_CONFIG = "tokenizer_config.json"
