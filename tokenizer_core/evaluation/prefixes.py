"""Smaller BPE models, cut from a larger one."""

from tokenizer_core.models.model import Model


def first_tokens(model: Model, size: int) -> Model:
    """What training to `size` gives, for byte-level BPE without phrases: the same first merges."""
    merges = [merge for merge in model.merges if merge[2] < size]
    return model.model_copy(update={"tokens": model.tokens[:size], "merges": merges})
