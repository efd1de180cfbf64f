"""Bytes per token on text left out of training, and agreement with Chinese word boundaries."""

import re
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import print_row
from benchmarks.jobs.case import VOCAB_SIZE
from benchmarks.jobs.peers import trained_unigram, trained_wordpiece
from tokenizer_core import Tokenizer
from tokenizer_core.evaluation.reference import Reference
from tokenizer_core.evaluation.scores import score
from tokenizer_core.formats.loading import open_tokenizer

REFERENCE = inputs.CORPORA / "reference"
UNSEEN = {
    "zh": ["sighan2005/pku_test.utf8", "sighan2005/msr_test.utf8"],
    "en": ["botchan.txt", "timemachine.txt", "devils_dictionary.txt", "ptb/ptb.test.txt"],
}
OURS = {
    "Plain byte-level BPE": {"segmenter": "pattern"},
    "BPE, `--phrase-share 0`": {"phrase_share": 0},
    "**BPE, the default**": {},
    "Unigram, the default": {"algorithm": "unigram"},
    "Unigram, `raw`": {"algorithm": "unigram", "segmenter": "raw"},
    "WordPiece, likelihood": {"algorithm": "wordpiece"},
    "WordPiece, frequency": {"algorithm": "wordpiece", "criterion": "frequency"},
}


def tokenizers_of(text, wanted):
    """Each one's name, a way to count its tokens, and the tokenizer if it is ours."""

    def ours(name, tokenizer):
        return name, lambda lines: len(tokenizer.encode_texts(lines).ids), tokenizer

    for name, settings in OURS.items():
        if wanted(name):
            yield ours(name, Tokenizer.train([text], vocab_size=VOCAB_SIZE, **settings))
    if wanted(name := "WordPiece of tokenizers 0.23"):
        peer = trained_wordpiece(text)
        yield name, lambda lines: sum(map(len, peer.encode_batch_fast(lines))), None
    if wanted(name := "Unigram of SentencePiece"):
        processor = trained_unigram(text)
        yield name, lambda lines: sum(map(len, processor.encode(lines))), None
    if wanted("GPT-2"):
        gpt2 = open_tokenizer("openai-community/gpt2")
        yield ours("GPT-2", gpt2)
        longer = Tokenizer.train([inputs.text("zh")], extend=gpt2, add_tokens=10_000)
        yield ours("GPT-2 and 10,000 tokens from zh", longer)


def run(options):
    gold = Reference.from_gold([REFERENCE / "sighan2005/pku_test_gold.utf8"])
    for language, names in UNSEEN.items():
        text, is_chinese = inputs.text(language), language == "zh"
        unseen = [line for name in names for line in inputs.lines_of(REFERENCE / name)]
        sets = {"Training text": inputs.lines_of(text), "News" if is_chinese else "Unseen": unseen}
        if is_chinese and options.unseen:
            sets |= {Path(p).stem.title(): inputs.lines_of(Path(p)) for p in options.unseen}
            sets["All unseen"] = [line for lines in list(sets.values())[1:] for line in lines]
        sizes = [sum(len(line.encode()) for line in lines) for lines in sets.values()]
        print_row(
            f"Trained on {language}", *sets, *["Precision", "Recall"] * is_chinese, header=True
        )

        def wanted(name, language=language):
            return re.search(options.only, f"{name} {language}")

        for name, count, tokenizer in tokenizers_of(text, wanted):
            cells = [
                f"{size / count(lines):.3f}"
                for size, lines in zip(sizes, sets.values(), strict=True)
            ]
            if is_chinese:
                scores = tokenizer and score(tokenizer, gold)
                cells += (
                    [f"{scores.boundary_precision:.3f}", f"{scores.boundary_recall:.3f}"]
                    if scores
                    else ["", ""]
                )
            print_row(name, *cells)
        print()
