"""How good a tokenizer is, measured on text that it was not trained on."""

from tokenizer_core.evaluation.bits import BitsPerByte, bits_per_byte
from tokenizer_core.evaluation.reference import Reference
from tokenizer_core.evaluation.scores import Scores, score

__all__ = ["BitsPerByte", "Reference", "Scores", "bits_per_byte", "score"]
