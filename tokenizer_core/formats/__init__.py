"""Tokenizer and shard formats of other tools."""

from typing import Literal

ExportFormat = Literal["hf", "tiktoken", "sentencepiece", "bert", "gpt2"]

MAIN_FILES: dict[ExportFormat, str] = {
    "hf": "tokenizer.json",
    "tiktoken": "tokenizer.tiktoken",
    "sentencepiece": "tokenizer.model",
    "bert": "vocab.txt",
    "gpt2": "vocab.json",
}
HF_CONFIG = "tokenizer_config.json"
