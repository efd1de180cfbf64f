"""How much text training may hold, for a --memory. A cell is one symbol of one word."""

from tokenizer_core.settings.tokenizing import TokenizingSettings

MAX_CELLS = 2**31 // 4  # Places are numbered in 32 bits, and there are up to 3.5 for each cell.
BYTES_PER_CELL = 18  # Measured: the text, its places, its pairs and the words themselves.
_COUNTING_GAIN = 6  # Pieces that are only encoded take a sixth of the memory of those merged.
_SUPERWORD_SAVING = 2  # Half the sample takes half the time, and costs under 0.1% more tokens.


def cell_budget(memory_mb: int) -> int:
    return min(memory_mb * 1_000_000 // BYTES_PER_CELL, MAX_CELLS)


def sample_budget(settings: TokenizingSettings) -> int:
    """The bytes of the corpus whose pieces are counted."""
    if settings.superword_share:
        return cell_budget(settings.memory) // _SUPERWORD_SAVING
    is_counted_only = settings.shrink and not settings.add_tokens
    return cell_budget(settings.memory) * (_COUNTING_GAIN if is_counted_only else 1)
