"""Where a word that is not Chinese ends, under the `words` rule.

A word is a run of letters and digits, or one other character with its accents. Numbers, times,
dates, addresses, contractions, emoji and <tags> also hold the marks inside them. Every look ahead
that can fail is bounded, so that cutting takes linear time.
"""

from functools import cache

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes
from tokenizer_core.kernels.jit import inline, routine
from tokenizer_core.kernels.utf8 import bytes_at, char_at, char_before, entry_at
from tokenizer_core.text.characters import (
    HAN,
    JIEBA_HAN_FIRST,
    JIEBA_HAN_LAST,
    PYTHON_SPACE,
    WORD,
    classes,
    members,
)

# The kinds of character. LOOKED_UP is the Han that jieba knows, and ANY_HAN all of it.
GAP, LETTER, DIGIT, LOOKED_UP, ANY_HAN, NUMERAL, NOUGHT = (1 << bit for bit in range(7))
ATTACHES, _PICTURE, _FLAG, _CAPITAL, _LATIN = (1 << bit for bit in range(7, 12))
_IN_HOST, _IN_MAILBOX, _IN_URL, _UNDERSCORE = (1 << bit for bit in range(12, 16))
ALPHANUMERIC = LETTER | DIGIT

_DOT, _COMMA, _COLON, _SLASH, _HYPHEN, _PLUS, _HASH, _AND, _AT, _BAR, _E = b".,:/-+#&@|e"
_LESS, _GREATER, _OPEN, _CLOSE, _LOW_LINE = b"<>()_"
_APOSTROPHES, _PERCENTS = tuple(map(ord, "'’")), tuple(map(ord, "%％‰"))
_MYRIADS = tuple(map(ord, "万亿萬億"))
_WIDE_DOT, _WIDE_COLON, _JOINER = map(ord, "．：\u200d")
_BEFORE_SIGNS = tuple(map(ord, "([{=:,;<>~（【“：，；、＝～"))
_NEVER_LAST = tuple(b".,;:!?*")
_LONGEST_MAILBOX, _LONGEST_HOST, _LONGEST_TAG = 64, 255, 40
_LONGEST_UNIT = 2  # Han characters after a number, as in 万元.


def _packed(words: str) -> tuple[int, ...]:
    return tuple(int.from_bytes(word.encode(), "little") for word in words.split())


(_SCHEME_END, _WWW, _PLUS_PLUS) = _packed(":// www. ++")
_CLITICS = _packed("s d m re ve ll")
# A host with neither a scheme nor www counts only with one of these, or "end.Start" would.
_DOMAINS = _packed("com org net edu gov io cn hk tw uk jp")


@cache
def kinds() -> Array:
    known = classes()
    table = np.where((known & WORD != 0) & (known & HAN == 0), LETTER, 0).astype(np.uint16)
    for codes in members("symbol"):
        table[codes] = 0
    for codes in members("digit"):
        table[codes] = np.where(table[codes], DIGIT, 0)
    for codes in members("mark"):
        table[codes] |= ATTACHES
    table[known & HAN != 0] = ANY_HAN
    table[known & PYTHON_SPACE != 0] = GAP
    table[JIEBA_HAN_FIRST : JIEBA_HAN_LAST + 1] |= LOOKED_UP
    for first, last in (0xFE00, 0xFE0F), (0x20E3, 0x20E3), (0x1F3FB, 0x1F3FF), (0xE0020, 0xE007F):
        table[first : last + 1] = ATTACHES  # Emoji styles, the keycap, skin tones and flag tags.
    capitals, digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"
    in_host = capitals + capitals.lower() + digits + "-"
    for kind, characters in {
        NUMERAL: "零一二三四五六七八九",
        NOUGHT: "〇○",
        ATTACHES: "\u200c\u200d",
        _CAPITAL: capitals,
        _LATIN: capitals + capitals.lower(),
        _IN_HOST: in_host,
        _IN_MAILBOX: in_host + "._%+",
        _IN_URL: in_host + "._%+~:/?#@!$&*,;=()",
        _UNDERSCORE: "_",
    }.items():
        table[list(map(ord, characters))] |= kind
    table[0x2190:0x2C00] |= _PICTURE
    table[0x1F000:0x1FB00] |= _PICTURE
    table[0x1F1E6:0x1F200] |= _FLAG
    return table


@inline
def kind_at(kinds: Array, data: Bytes, at: int, end: int) -> int:
    return entry_at(kinds, data, at)[0] if at < end else 0


@inline
def skip(kinds: Array, data: Bytes, at: int, end: int, wanted: int) -> int:
    """Where the run of characters of the wanted kinds ends."""
    while at < end:
        kind, after = entry_at(kinds, data, at)
        if not kind & wanted:
            break
        at = after
    return at


@routine
def _run(kinds: Array, data: Bytes, at: int, end: int, wanted: int) -> int:
    """`skip` for the rare shapes, compiled once."""
    return skip(kinds, data, at, end, wanted)


@routine
def _is(kinds: Array, data: Bytes, at: int, end: int, wanted: int) -> bool:
    return kind_at(kinds, data, at, end) & wanted != 0


@inline
def _byte(data: Bytes, at: int, end: int) -> int:
    return data[at] + 0 if at < end else 0


@routine
def _spelling(data: Bytes, at: int, end: int) -> int:
    """A few bytes of ASCII as a number, in lower case."""
    spelling = bytes_at(data, at, end - at)
    return spelling | (spelling & 0x4040_4040_4040_4040) >> 1


@routine
def _path_end(kinds: Array, data: Bytes, start: int, end: int) -> int:
    """The sentence's own punctuation, and a bracket that opened earlier, are not the URL's."""
    last = at = start
    depth = 0
    while at < end and data[at] < 0x80 and kinds[data[at]] & _IN_URL:
        byte, at = data[at], at + 1
        depth += (byte == _OPEN) - (byte == _CLOSE)
        if depth < 0:
            break
        if byte != _OPEN and byte not in _NEVER_LAST:
            last = at
    return last


@routine
def _host_end(kinds: Array, data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Where labels with dots between them end, and where the last of them starts."""
    label, end = at, min(end, at + _LONGEST_HOST)
    at = _run(kinds, data, at, end, _IN_HOST)
    while at > label and _byte(data, at, end) == _DOT:
        if _byte(data, at + 1, end) >= 0x80 or not _is(kinds, data, at + 1, end, ALPHANUMERIC):
            break
        label = at + 1
        at = _run(kinds, data, label, end, _IN_HOST)
    return at, label


@routine
def _address_end(kinds: Array, data: Bytes, start: int, stop: int, end: int) -> int:
    """The end of the URL or e-mail address whose first letters end at `stop`, or else `start`."""
    if _spelling(data, stop, min(end, stop + 3)) == _SCHEME_END:
        after = _path_end(kinds, data, stop + 3, end)
        return after if after > stop + 3 else start
    at = _run(kinds, data, start, min(end, start + _LONGEST_MAILBOX), _IN_MAILBOX)
    if _byte(data, at, end) == _AT:
        after, label = _host_end(kinds, data, at + 1, end)
        if label > at + 1 and _is(kinds, data, label, end, _LATIN):
            return after
    after, label = _host_end(kinds, data, start, end)
    is_known = after - label < 8 and _spelling(data, label, after) in _DOMAINS
    if label == start or not (is_known or _spelling(data, start, min(after, start + 4)) == _WWW):
        return start
    if _byte(data, after, end) == _COLON and _is(kinds, data, after + 1, end, DIGIT):
        after = _run(kinds, data, after + 1, end, DIGIT)
    return _path_end(kinds, data, after, end) if _byte(data, after, end) == _SLASH else after


@routine
def _joins_digits(kinds: Array, data: Bytes, mark: int, at: int, end: int, again: bool) -> bool:
    """Whether a mark between two digits, of which the second is at `at`, is inside a word."""
    after, digits = at, 0
    while digits < 9 and _is(kinds, data, after, end, DIGIT):
        after, digits = char_at(data, after)[1], digits + 1
    if mark == _COMMA:  # 1,000 but not 1,2,3
        return digits == 3
    if mark == _WIDE_COLON:
        return digits == 2
    if mark == _HYPHEN:  # A date or a telephone number has two, and a range has one.
        has_second = _byte(data, after, end) == _HYPHEN and _is(kinds, data, after + 1, end, DIGIT)
        return again or has_second
    return mark in (_DOT, _WIDE_DOT, _COLON, _SLASH)


@routine
def _joined_end(kinds: Array, data: Bytes, start: int, at: int, end: int) -> int:
    """The end of a word whose first letters and digits are data[start:at]."""
    if data[at] < 0x80 and _is(kinds, data, start, end, _IN_HOST):
        after = _address_end(kinds, data, start, at, end)
        if after > at:
            return after
    after = start
    while _is(kinds, data, after, end, _LATIN) and _byte(data, after + 1, end) == _DOT:
        after += 2
    if after > start + 2:  # U.S. and e.g.
        is_one_more = _run(kinds, data, after, end, ALPHANUMERIC) == after + 1
        return after + is_one_more
    previous = 0
    while at < end:
        mark, after = char_at(data, at)
        last = char_before(data, at)
        before, following = kind_at(kinds, data, last, end), kind_at(kinds, data, after, end)
        if mark == _LOW_LINE:
            after = _run(kinds, data, at, end, _UNDERSCORE)
            joins = _is(kinds, data, after, end, ALPHANUMERIC)
        elif before & following & DIGIT:
            joins = _joins_digits(kinds, data, mark, after, end, mark == previous)
        elif mark in _APOSTROPHES:
            joins = following & LETTER != 0
        elif mark in (_HYPHEN, _PLUS) and following & DIGIT:  # 1e-5
            is_exponent = data[last] | 0x20 == _E and _is(kinds, data, start, end, DIGIT)
            joins = is_exponent and _is(kinds, data, char_before(data, last), end, DIGIT)
        else:
            joins = mark == _AND and before & following & _CAPITAL != 0
        if joins:
            previous, at = mark, _run(kinds, data, after, end, ALPHANUMERIC)
            continue
        if before & DIGIT and mark in _PERCENTS:
            return after
        if before & _LATIN and _spelling(data, at, min(end, at + 2)) == _PLUS_PLUS:
            return at if _is(kinds, data, at + 2, end, LETTER) else at + 2
        is_sharp = mark == _HASH and at == start + 1 and before & _LATIN and not following & LETTER
        return after if is_sharp else at
    return at


@routine
def _may_be_sign(kinds: Array, data: Bytes, first: int, before: int, end: int) -> bool:
    """Whether a hyphen after the character at `before` is a minus: in 气温-5, not in 3月-5月."""
    if not _is(kinds, data, before, end, ANY_HAN):
        return char_at(data, before)[0] in _BEFORE_SIGNS
    for _ in range(_LONGEST_UNIT):
        before = char_before(data, before) if before > first else before
        if _is(kinds, data, before, end, DIGIT):
            return False
    return True


@routine
def _marked_end(kinds: Array, data: Bytes, first: int, start: int, end: int) -> int:
    """The end of a word that starts with < or - or an apostrophe. Most are that mark alone."""
    mark, at = char_at(data, start)
    if mark == _LESS:
        name = at + (_byte(data, at, end) in (_SLASH, _BAR))
        after = _run(kinds, data, name, min(end, name + _LONGEST_TAG), _IN_HOST | _UNDERSCORE)
        after += _byte(data, after, end) == _BAR
        is_tag = _is(kinds, data, name, end, _LATIN) and _byte(data, after, end) == _GREATER
        return after + 1 if is_tag else at
    if start > first:
        before = char_before(data, start)
        is_sign = mark == _HYPHEN and _may_be_sign(kinds, data, first, before, end)
        if not (is_sign or _is(kinds, data, before, end, GAP)):
            return at
    if not _is(kinds, data, at, end, DIGIT if mark == _HYPHEN else _LATIN):
        return at
    after = _run(kinds, data, at, end, ALPHANUMERIC)
    if mark == _HYPHEN:
        return _joined_end(kinds, data, at, after, end) if after < end else after
    is_clitic = after - at <= 2 and _spelling(data, at, after) in _CLITICS  # PTB writes `he 's`.
    return after if is_clitic and _byte(data, after, end) != data[start] else at


@routine
def _myriads_end(kinds: Array, data: Bytes, at: int, end: int) -> int:
    """Past the 万 of 3.5万, which is as much a part of the number as its zeros would be."""
    if _is(kinds, data, char_before(data, at), end, DIGIT):
        while at < end and char_at(data, at)[0] in _MYRIADS:
            at = char_at(data, at)[1]
    return at


@routine
def attached_end(kinds: Array, data: Bytes, at: int, end: int) -> int:
    """Past the accents and emoji parts that belong to the character before `at`."""
    while _is(kinds, data, at, end, ATTACHES):
        code, at = char_at(data, at)
        if code == _JOINER and _is(kinds, data, at, end, _PICTURE):
            at = char_at(data, at)[1]
    return at


@inline
def word_end(kinds: Array, data: Bytes, first: int, start: int, end: int) -> int:
    """The end of the word at `start`, in the text data[first:end]."""
    code, at = char_at(data, start)
    kind = kinds[code]
    if kind & ALPHANUMERIC:
        at = skip(kinds, data, at, end, ALPHANUMERIC)
        if at < end and not kind_at(kinds, data, at, end) & (GAP | ANY_HAN):
            at = _joined_end(kinds, data, start, at, end)
        if kind & DIGIT:
            at = _myriads_end(kinds, data, at, end)
    elif code in (_LESS, _HYPHEN) or code in _APOSTROPHES:
        at = _myriads_end(kinds, data, _marked_end(kinds, data, first, start, end), end)
    elif kind & _FLAG and _is(kinds, data, at, end, _FLAG):
        at += 4
    return attached_end(kinds, data, at, end) if kind_at(kinds, data, at, end) & ATTACHES else at
