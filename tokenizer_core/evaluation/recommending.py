"""Which of several scored tokenizers to take, why, and what the scores cannot tell."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tokenizer_core.evaluation.by_dataset import DatasetScores, noise_in_bits
from tokenizer_core.evaluation.scores import Scores

# A bigram model only stands in for a real one, so a smaller gap decides nothing, however sure.
LEAST_GAP = 0.005
_NOTABLE_SAVING = 0.05
_SAME_SIZE = 1.1
_NEGLIGIBLE_LOSS = 0.001  # Of the bits, as where NFC changes a few characters.
_LIMITS = (
    "Bits per byte of a bigram model is a guide, not proof. In one unpublished study it ranked 48 "
    "tokenizers much as language models of 1.3B parameters did (rank correlation 0.80), but it "
    "found the worst far more surely than the best."
)


@dataclass(frozen=True)
class Candidate:
    """A scored tokenizer. Equal ones have one `identity`, and `same_as` names the others."""

    name: str
    identity: str
    algorithm: str
    trained: bool
    scores: Scores
    datasets: list[DatasetScores]
    superword_share: float | None = None  # Not known of an existing tokenizer.
    same_as: tuple[str, ...] = ()

    @property
    def bits_per_byte(self) -> float | None:
        return self._per_byte([dataset.bits for dataset in self.datasets])

    @property
    def lost_bits_per_byte(self) -> float | None:
        return self._per_byte([dataset.lost_bits for dataset in self.datasets])

    @property
    def keeps_text(self) -> bool:
        bits, lost = self.bits_per_byte, self.lost_bits_per_byte
        return bits is not None and lost is not None and lost <= _NEGLIGIBLE_LOSS * bits

    def _per_byte(self, bits: list[float | None]) -> float | None:
        size = sum(dataset.bytes for dataset in self.datasets)
        return None if None in bits else sum(filter(None, bits)) / size


class Advice(NamedTuple):
    chosen: Candidate
    reason: str
    cautions: list[str]


class _Gap(NamedTuple):
    """How many more bits one tokenizer needs than another, and the noise in that, as shares."""

    size: float
    noise: float | None

    @classmethod
    def of(cls, one: Sequence[DatasetScores], other: Sequence[DatasetScores]) -> _Gap:
        more, base = (sum(dataset.bits or 0 for dataset in side) for side in (one, other))
        noise = noise_in_bits(zip(one, other, strict=True))
        return cls(more / base - 1, None if noise is None else noise / base)

    @property
    def is_clear(self) -> bool:
        return self.noise is not None and self.size > max(self.noise, LEAST_GAP)


def distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The first of each set of equal models stands for it."""
    firsts: dict[str, Candidate] = {}
    for one in candidates:
        if first := firsts.get(one.identity):
            one = replace(first, same_as=(*first.same_as, one.name))
        firsts[one.identity] = one
    return list(firsts.values())


def advise(candidates: Sequence[Candidate]) -> Advice | None:
    """Of those that are level with the best in bits per byte, and no larger, the fewest tokens.

    One that loses text is taken only if all do. None where none has bits per byte.
    """
    if not (scored := [one for one in candidates if one.bits_per_byte is not None]):
        return None
    rivals = _rivals(scored)
    chosen = _choice(rivals)
    if len(rivals) > 1:
        reason = _reason(chosen, rivals)
        if any(_bits(one) < _bits(rivals[0]) for one in scored):
            reason = f"Only those that keep the text count. {reason}"
    elif len(scored) > 1:
        reason = "It is the only one whose ids keep the text."
    else:
        reason = "It is the only model with a score. Name more sizes or algorithms to compare."
    cautions = [*_of_losses(chosen, scored), *_of_datasets(chosen, rivals)]
    cautions += [*_of_the_measure(chosen, rivals), _LIMITS] if len(rivals) > 1 else []
    return Advice(chosen, reason, cautions)


def _bits(candidate: Candidate) -> float:
    return candidate.bits_per_byte or 0.0


def _saving(one: Candidate, other: Candidate) -> float:
    return 1 - one.scores.tokens / max(other.scores.tokens, 1)


def _rivals(scored: Sequence[Candidate]) -> list[Candidate]:
    return sorted([one for one in scored if one.keeps_text] or scored, key=_bits)


def _is_larger(one: Candidate, other: Candidate) -> bool:
    return one.scores.vocab_size > _SAME_SIZE * other.scores.vocab_size


def _choice(rivals: list[Candidate]) -> Candidate:
    """More entries, or more lost text, always give fewer tokens, so neither may settle a tie."""
    best = rivals[0]
    if not best.keeps_text:
        return best
    level = (one for one in rivals if not _Gap.of(one.datasets, best.datasets).is_clear)
    no_larger = (one for one in level if not _is_larger(one, best))
    return min(no_larger, key=lambda one: (one.scores.tokens, one.scores.vocab_size))


def _reason(chosen: Candidate, rivals: list[Candidate]) -> str:
    best = rivals[0]
    other = rivals[1] if chosen is best else best
    gap = _Gap.of((other if chosen is best else chosen).datasets, best.datasets)
    noise = f"noise is ±{gap.noise or 0:.2%}"
    if gap.is_clear:
        return (
            f"It has the fewest bits per byte, {_bits(chosen):.3f}. The next, {other.name}, has "
            f"{gap.size:.1%} more, and {noise}."
        )
    pair = f"Its bits per byte, {_bits(chosen):.3f}, and those of {other.name}, {_bits(other):.3f},"
    if gap.noise is None:
        tie = f"There is too little held-out text to tell it from {other.name} by bits."
    elif gap.size <= gap.noise:
        tie = f"{pair} are within noise: the gap is {gap.size:.2%}, and {noise}."
    else:
        tie = f"{pair} are only {gap.size:.2%} apart, which is too close to decide by."
    if not chosen.keeps_text:
        return f"{tie} It has the fewest, but that may be chance."
    if _is_larger(other, chosen):
        return f"{tie} It is the smaller of the two."
    if not (fewer := round(_saving(chosen, other), 3)):
        return f"{tie} They need about as many tokens too, so either will do."
    return f"{tie} It needs {fewer:.1%} fewer tokens than {other.name}."


def _of_losses(chosen: Candidate, scored: list[Candidate]) -> Iterator[str]:
    if not chosen.keeps_text:
        yield (
            "Its ids lose text, such as spaces, case or unknown words. That is paid for in its "
            f"score, with {chosen.lost_bits_per_byte:.3f} bits per byte."
        )
    elif cheaper := [one for one in scored if not one.keeps_text and _bits(one) < _bits(chosen)]:
        yield f"{min(cheaper, key=_bits).name} has fewer bits per byte, but its ids lose text."


def _of_datasets(chosen: Candidate, rivals: list[Candidate]) -> Iterator[str]:
    for n, own in enumerate(chosen.datasets):
        best = min(rivals, key=lambda one: one.datasets[n].bits or 0)
        if (gap := _Gap.of([own], [best.datasets[n]])).is_clear:
            yield f"On {own.dataset} it has {gap.size:.1%} more bits per byte than {best.name}."


def _of_the_measure(chosen: Candidate, rivals: list[Candidate]) -> Iterator[str]:
    def other_than(is_doubtful: Callable[[Candidate], object]) -> str:
        others = [one for one in rivals if not is_doubtful(one)]
        return f" Of the others, take {_choice(others).name}." if others else ""

    if chosen.algorithm == "unigram" and (other := other_than(lambda c: c.algorithm == "unigram")):
        yield f"The measure flatters Unigram.{other}"
    if not chosen.trained and (other := other_than(lambda one: not one.trained)):
        yield f"An existing tokenizer may have seen the held-out text.{other}"
    shortest = min(rivals, key=lambda one: one.scores.tokens)
    if (fewer := _saving(shortest, chosen)) >= _NOTABLE_SAVING:
        yield f"If the number of tokens counts most, {shortest.name} needs {fewer:.1%} fewer."
    if any(one.superword_share for one in rivals):
        doubt = "The measure is untested on superwords, which are only known to give fewer tokens."
        yield doubt + (other_than(lambda c: c.superword_share) if chosen.superword_share else "")
    if any(_is_larger(one, chosen) or _is_larger(chosen, one) for one in rivals):
        yield (
            "The measure is untested across sizes. The best size grows with the text that a model "
            "learns from, and the cost of more embeddings is not counted."
        )
