"""Plain, slow versions of the algorithms. They share no code with the product."""

import math
from collections import Counter
from itertools import pairwise


def merged(word, left, right, marker=""):
    """(a, a, a) with a + a -> (aa, a)"""
    out = []
    for symbol in word:
        if out and out[-1] == (left, False) and symbol == right:
            out[-1] = (left + right[len(marker) :], True)
        else:
            out.append((symbol, False))
    return tuple(symbol for symbol, _ in out)


def merged_corpus(corpus, left, right, marker=""):
    return [(merged(word, left, right, marker), count) for word, count in corpus]


def pair_counts(corpus):
    pairs = Counter()
    for word, count in corpus:
        for pair in pairwise(word):
            pairs[pair] += count
    return pairs


def bpe_merges(corpus, wanted, tie_key, longest=math.inf, marker="", banned=()):
    """Count all the pairs again for each merge. `tie_key` sees the pair and the merges so far."""
    merges = []
    while len(merges) < wanted:
        pairs = pair_counts(corpus)
        allowed = [p for p, count in pairs.items() if count > 1 and len(p[0] + p[1]) <= longest]
        allowed = [p for p in allowed if not any(string in p[0] + p[1] for string in banned)]
        if not allowed:
            break
        merges.append(min(allowed, key=lambda pair: (-pairs[pair], tie_key(pair, merges))))
        corpus = merged_corpus(corpus, *merges[-1], marker)
    return merges


def bpe_encode(symbols, merges):
    """Merge the best-ranked pair, the leftmost of equals, one at a time."""
    ranks, symbols = {pair: rank for rank, pair in enumerate(merges)}, list(symbols)
    while found := [(ranks[p], at) for at, p in enumerate(pairwise(symbols)) if p in ranks]:
        at = min(found)[1]
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
    return symbols


def log_likelihood(corpus):
    """Under the unigram model that fits the corpus best."""
    counts = Counter()
    for word, count in corpus:
        for symbol in word:
            counts[symbol] += count
    return sum(count * math.log(count / counts.total()) for count in counts.values())


def gains(corpus):
    before = log_likelihood(corpus)
    return {
        p: log_likelihood(merged_corpus(corpus, *p, "##")) - before for p in pair_counts(corpus)
    }


def longest_match(word, vocabulary):
    """unable -> un ##able, or [UNK]"""
    tokens = []
    while word:
        marker = "##" if tokens else ""
        sizes = [n for n in range(len(word), 0, -1) if marker + word[:n] in vocabulary]
        if not sizes:
            return ["[UNK]"]
        tokens.append(marker + word[: sizes[0]])
        word = word[sizes[0] :]
    return tokens


def segmentations(word, pieces):
    """ab -> (a, b) and (ab,)"""
    if not word:
        return [()]
    heads = [word[:n] for n in range(1, len(word) + 1) if word[:n] in pieces]
    return [(head, *rest) for head in heads for rest in segmentations(word[len(head) :], pieces)]


def expected_counts(counts, probabilities):
    """One E step, by listing every segmentation. Also gives the log-likelihood."""
    expected, likelihood = Counter(), 0.0
    for word, count in counts.items():
        ways = segmentations(word, probabilities)
        weights = [math.prod(probabilities[piece] for piece in way) for way in ways]
        likelihood += count * math.log(sum(weights))
        for way, weight in zip(ways, weights, strict=True):
            for piece in way:
                expected[piece] += count * weight / sum(weights)
    return expected, likelihood
