"""The split of a superword model: a piece is a number, or what lies between numbers on a line.

"in 2024, we\\n" is cut into "in ", "2", "0", "2", "4" and ", we\\n".
"""

from tokenizer_core.kernels.arrays import Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import trailing_zeros
from tokenizer_core.kernels.spans import WHOLE, bounds, span
from tokenizer_core.kernels.utf8 import entry_at
from tokenizer_core.text.passes import PassScratch
from tokenizer_core.text.pieces import CR, LF, NUMBER, TRAILS, Pattern, run_end
from tokenizer_core.text.windows import WINDOW, below, between, without_lowest_bit


@inline
def _first_stop(pattern: Pattern, data: Bytes, start: int, end: int) -> int:
    """The first number or line end. No number starts with a byte from E4 to E9, as Han does."""
    for base in range(start, end, WINDOW):
        stops = between(data, base, 0x30, 0x39) | between(data, base, LF, CR)
        stops |= between(data, base, 0xC2, 0xE3) | between(data, base, 0xEA, 0xF4)
        stops &= below(min(end - base, WINDOW))
        while stops:
            at, stops = base + trailing_zeros(stops), without_lowest_bit(stops)
            if entry_at(pattern.kinds, data, at)[0] & (NUMBER | TRAILS):
                return at
    return end


@kernel
def split_at_numbers_and_lines(
    pattern: Pattern, data: Bytes, spans: Longs, count: int, out: Longs, _scratch: PassScratch
) -> int:
    n = 0
    for i in range(count):
        start, end = bounds(spans[i])
        if spans[i] & WHOLE:
            out[n], n, start = spans[i], n + 1, end
        while start < end:
            at = run_end(pattern, data, start, end, 0, NUMBER, pattern.digits)
            if at == start:
                at = _first_stop(pattern, data, start, end)
                at = run_end(pattern, data, at, end, 0, TRAILS, end - at)
            out[n], n, start = span(start, at), n + 1, at
    return n
