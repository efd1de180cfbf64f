"""Each peer, through its fastest interface. Where that is unclear, there is a job for each."""

import io
from collections import Counter

from benchmarks.jobs.case import VOCAB_SIZE, WARM_UP, one_by_one

PLAIN = {"add_special_tokens": False}


def total(rows):
    return sum(map(len, rows))


def rjieba_cut(case, one=False):
    import rjieba

    rjieba.cut(WARM_UP[0])
    return one_by_one(rjieba.cut, case.sentences if one else case.lines)


def gigabpe_train(case):
    import gigabpe

    options = {"pretokenizer": "bytelevel", "special_tokens": ["<|endoftext|>"], "min_frequency": 2}
    return lambda: len(gigabpe.train_bpe([str(case.text)], VOCAB_SIZE, **options)[0])


def trained_wordpiece(text):
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

    peer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    peer.normalizer = normalizers.BertNormalizer(lowercase=False)
    peer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    options = {"vocab_size": VOCAB_SIZE, "special_tokens": special, "show_progress": False}
    peer.train([str(text)], trainers.WordPieceTrainer(**options))
    return peer


def tokenizers_train_wordpiece(case):
    import tokenizers  # noqa: F401

    return lambda: trained_wordpiece(case.text).get_vocab_size()


def trained_unigram(text):
    """As ours is: nothing normalised, no line skipped, and byte fallback."""
    import os

    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        input=str(text),
        model_writer=model,
        vocab_size=VOCAB_SIZE,
        hard_vocab_limit=False,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        max_sentence_length=1 << 20,
        num_threads=os.cpu_count(),
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def sentencepiece_train(case):
    import sentencepiece  # noqa: F401

    return lambda: trained_unigram(case.text).vocab_size()


def compiled(case):
    from tokenizers import Tokenizer

    peer = Tokenizer.from_file(case.json)
    peer = peer.compile() if hasattr(peer, "compile") else peer
    peer.encode_batch(WARM_UP)
    return peer


def tokenizers_encode(case):
    peer, lines = compiled(case), case.lines
    return lambda: peer.encode_batch(lines, **PLAIN), total


def tokenizers_encode_one(case):
    peer = compiled(case)
    return one_by_one(lambda text: peer.encode(text, add_special_tokens=False).ids, case.sentences)


def tokenizers_decode(case, one=False):
    peer = compiled(case)
    ids = [row.ids for row in peer.encode_batch(case.sentences if one else case.lines, **PLAIN)]
    return one_by_one(peer.decode, ids) if one else lambda: len(list(map(peer.decode, ids)))


def tokenizers_load(case):
    compiled(case)
    return lambda: len(compiled(case).encode(WARM_UP[0], **PLAIN))


def old_tokenizers_offsets(case):
    from tokenizers import Tokenizer

    peer = Tokenizer.from_file(case.json)
    return one_by_one(lambda text: peer.encode(text, **PLAIN).offsets, case.sentences)


def gigatoken_encode(case, given="list"):
    import awkward
    import gigatoken

    peer = gigatoken.Tokenizer(case.json)
    awkward.count(peer.encode_batch(WARM_UP))
    if given == "file":
        source = gigatoken.TextFileSource([str(case.text)], separator=case.separator)
        return lambda: peer.encode_files(source), awkward.count
    if given == "bytes":
        texts = gigatoken.BytesSource(case.text.read_bytes(), case.separator)
    else:
        texts = awkward.Array(case.lines) if given == "column" else case.lines
    return lambda: peer.encode_batch(texts), awkward.count


def snaptokens_encode(case):
    import snaptokens

    peer, lines = snaptokens.Tokenizer.from_file(case.json), case.lines
    peer.encode_batch_flat(WARM_UP)
    return lambda: peer.encode_batch_flat(lines), lambda found: memoryview(found[0]).nbytes // 4


def tokie_encode(case, file=False):
    import tokie

    peer = tokie.Tokenizer.from_json(case.json)
    peer.encode_batch_flat(WARM_UP)
    if file:
        return lambda: len(peer.encode_files([str(case.text)], b"\n")[0])
    lines = case.lines
    return lambda: len(peer.encode_batch_flat(lines, **PLAIN)[0])


def nanotoken_encode(case, file=False):
    import nanotoken

    peer = nanotoken.Tokenizer(case.json)
    peer.encode_batch(WARM_UP)
    if file:
        source = nanotoken.TextFileSource(str(case.text), separator="\n")
        return lambda: len(peer.encode_files(source, **PLAIN).ids)
    lines = case.lines
    return lambda: len(peer.encode_batch(lines, **PLAIN).ids)


def sentencepiece_encode(case, **options):
    import sentencepiece

    peer, lines = sentencepiece.SentencePieceProcessor(case.proto), case.lines
    peer.encode_as_numpy(WARM_UP)
    return lambda: peer.encode_as_numpy(lines, **options), total


def plain_vocab(lines):
    counts = Counter(word for line in lines for word in line)
    ranked = sorted(counts.items(), key=lambda item: item[1], reverse=True)
    return {word: i for i, word in enumerate(["<unk>", *(word for word, _ in ranked)])}


def recipe_vocab(case):
    tokens = [line.split() for line in case.lines]
    return lambda: len(plain_vocab(tokens))


def recipe_word_ids(case, segmenter):
    split = str.split
    if segmenter == "jieba":
        from jieba import lcut as split

        split(WARM_UP[0])

    def work():
        with case.text.open(encoding="utf-8", newline="\n") as file:
            lines = [split(line[:-1]) for line in file]
        ids = plain_vocab(lines)
        return sum(map(len, [[ids.get(word, 0) for word in line] for line in lines]))

    return work
