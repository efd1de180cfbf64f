import warnings

import polars as pl

from benchmarks.jobs.case import VOCAB_SIZE, WARM_UP, one_by_one
from tokenizer_core import Segmenter, Tokenizer, Vocab, id_corpus
from tokenizer_core.corpus.reading import read_documents

warnings.simplefilter("ignore")


def total(lists):
    return lists.list.len().cast(pl.Int64).sum()


def warm_reader(case):
    path = case.text.with_name("warm-up.txt")
    path.write_text("\n".join(WARM_UP * 5000), encoding="utf-8")
    return [path]


def cut(case, workers, column=True):
    segmenter, lines = Segmenter("jieba"), pl.Series(case.lines) if column else case.lines
    segmenter.cut_batch(pl.Series(WARM_UP))
    return lambda: segmenter.cut_batch(lines, workers), total


def cut_one(case):
    segmenter = Segmenter("jieba")
    segmenter.cut(WARM_UP[0])
    return one_by_one(segmenter.cut, case.sentences)


def train(case, **settings):
    Tokenizer.train(warm_reader(case), vocab_size=330, **settings)
    return lambda: Tokenizer.train([case.text], vocab_size=VOCAB_SIZE, **settings).vocab_size


def loaded(case, **options):
    tokenizer = Tokenizer.load(case.model)
    tokenizer.decode_batch(tokenizer.encode_batch(pl.Series(WARM_UP), **options))
    tokenizer.decode(tokenizer.encode(WARM_UP[0]))
    return tokenizer


def encode(case, column=True, **options):
    tokenizer, texts = loaded(case, **options), pl.Series(case.lines) if column else case.lines
    return lambda: tokenizer.encode_batch(texts, **options), total


def encode_one(case):
    return one_by_one(loaded(case).encode, case.sentences)


def offsets_one(case):
    tokenizer = loaded(case)
    tokenizer.encode_with_offsets(WARM_UP[0])
    return one_by_one(lambda text: tokenizer.encode_with_offsets(text)[1], case.sentences)


def decode(case):
    tokenizer = loaded(case)
    ids = tokenizer.encode_batch(case.lines)
    return lambda: len(tokenizer.decode_batch(ids))


def decode_one(case):
    tokenizer = loaded(case)
    return one_by_one(tokenizer.decode, list(map(tokenizer.encode, case.sentences)))


def load(case):
    loaded(case)
    return lambda: len(Tokenizer.load(case.model).encode(WARM_UP[0]))


def word_ids(case, segmenter):
    id_corpus(warm_reader(case), segmenter=segmenter)
    return lambda: total(id_corpus([case.text], segmenter=segmenter).ids)


def vocab(case):
    tokens = [line.split() for line in case.lines]
    Vocab(WARM_UP)
    return lambda: len(Vocab(tokens).token_to_idx)


def read(case):
    sum(map(len, read_documents(warm_reader(case))))
    return lambda: sum(map(len, read_documents([case.text])))
