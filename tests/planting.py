"""Documents with edited copies among them, and their exact similarities. No code of the product."""

import random
from collections import Counter, defaultdict

import jieba


def words_of(text, language):
    return [w for w in jieba.lcut(text) if w.strip()] if language == "zh" else text.split()


def planted(lines, language, count):
    """A third of them are earlier ones with up to 12% of their words replaced."""
    draw, texts, lines = random.Random(0), [], iter(lines)
    for _ in range(count):
        if texts and draw.random() < 1 / 3:
            words = words_of(draw.choice(texts), language)
            others = words_of(next(lines), language)
            for _ in range(round(len(words) * draw.choice([0.003, 0.006, 0.02, 0.08, 0.12]))):
                words[draw.randrange(len(words))] = draw.choice(others)
            texts.append(("" if language == "zh" else " ").join(words))
        else:
            texts.append(" ".join(next(lines) for _ in range(draw.randint(1, 7))))
    return texts


def similar_earlier(texts, language):
    """Each text's highest Jaccard similarity to an earlier one, over its 5-grams of words."""
    having, sizes, best = defaultdict(list), [], []
    for number, text in enumerate(texts):
        words = words_of(text, language)
        grams = {tuple(words[at : at + 5]) for at in range(max(len(words) - 4, 1))}
        shared = Counter(other for gram in grams for other in having[gram])
        best.append(max((n / (len(grams) + sizes[o] - n) for o, n in shared.items()), default=0))
        sizes.append(len(grams))
        for gram in grams:
            having[gram].append(number)
    return best
