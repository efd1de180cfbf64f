"""Random texts that reach the corners: few letters, so that runs, overlaps and ties are common."""

from hypothesis import strategies as st

AWKWARD = [
    *"aAsStTreVvlLmdſK'’ 019٣½.,!%#&+_-/<>|\t\r\n\x00\x0b\x1c\x85\xa0\u2028\u3000\ufeff\ufffd▁",
    *"在纽约生活的了是我们龘鿕鿖〇々𠮷😀éßΣİ，。",
    *["\u0301", "\u0323", "\u1100\u1161", "\u11a8", "가", "\r\n", "   ", "'ll", "3.14", "北京大学"],
    *["abcdefghijklmnopq", "<|endoftext|>", "<unk>", "<0x41>", "##", "</w>"],
]
awkward_text = st.lists(st.sampled_from(AWKWARD), max_size=30).map("".join)
any_text = st.one_of(awkward_text, st.text())


def word_counts(letters="abc", longest=8):
    words = st.text(letters, min_size=1, max_size=longest)
    return st.dictionaries(words, st.integers(1, 6), min_size=1, max_size=10)
