"""The fastest script that we could put together from the peers: documents to Megatron's two files.

    glue.py DOCUMENTS OUT ENCODER TOKENIZER.json END_ID TYPE
    glue.py DOCUMENTS OUT ENCODER train [--jieba]

No step loops over ids in Python. It holds all the ids in memory, keeps no record of where each
document came from, and does not flush its files to disk.
"""

import json
import struct
import sys
from pathlib import Path

import numpy as np

END = "<|endoftext|>"


def columns(path):
    import pyarrow.json
    import pyarrow.parquet

    if path.suffix == ".parquet":
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(4096, columns=["text"])
    else:
        batches = pyarrow.json.open_json(path, pyarrow.json.ReadOptions(block_size=2**24))
    return (batch["text"] for batch in batches)


def by_gigatoken(path, model):
    import awkward
    import gigatoken

    kind = gigatoken.ParquetFileSource if path.suffix == ".parquet" else gigatoken.JsonlFileSource
    rows = gigatoken.Tokenizer(model).encode_files(kind([str(path)]))
    yield awkward.flatten(rows).to_numpy(), awkward.num(rows).to_numpy()


def by_snaptokens(path, model):
    import snaptokens

    tokenizer = snaptokens.Tokenizer.from_file(model)
    for column in columns(path):
        ids, offsets = tokenizer.encode_batch_flat(column.to_pylist())
        yield np.frombuffer(ids, np.uint32), np.diff(np.frombuffer(offsets, np.int64))


def by_tokenizers(path, model):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(model).compile()
    for column in columns(path):
        rows = tokenizer.encode_batch(column.to_pylist(), add_special_tokens=False)
        arrays = [np.from_dlpack(row.ids_dlpack) for row in rows]
        yield np.concatenate(arrays), np.fromiter(map(len, arrays), np.int64)


def write_megatron(parts, end_id, dtype, out):
    sizes = []
    with (out / "train.bin").open("wb") as file:
        for ids, lengths in parts:
            np.insert(ids.astype(dtype, copy=False), lengths.cumsum(), end_id).tofile(file)
            sizes.append(lengths + 1)
    lengths, width = np.concatenate(sizes), np.dtype(dtype).itemsize
    count = len(lengths)
    with (out / "train.idx").open("wb") as file:
        file.write(struct.pack("<9sQBQQ", b"MMIDIDX", 1, 16 // width, count, count + 1))
        lengths.astype("<i4").tofile(file)
        ((lengths.cumsum() - lengths) * width).astype("<i8").tofile(file)
        np.arange(count + 1, dtype="<i8").tofile(file)


def spaced(texts):
    import rjieba

    return "".join(" ".join(rjieba.cut(text)) + "\n" for text in texts).encode()


def trained(path, out, segmenting):
    """gigabpe reads only plain text."""
    from multiprocessing import Pool

    import gigabpe

    words, model = out / "words.txt", str(out / "tokenizer.json")
    with words.open("wb") as file:
        if segmenting:
            with Pool() as pool:
                steps = (c[i : i + 256] for c in columns(path) for i in range(0, len(c), 256))
                file.writelines(pool.imap(spaced, (step.to_pylist() for step in steps)))
        else:
            file.writelines(column.buffers()[2] for column in columns(path))
    gigabpe.train_tokenizer(
        [str(words)], 32_000, model, pretokenizer="bytelevel", special_tokens=[END]
    )
    saved = json.loads(Path(model).read_bytes())
    vocab = saved["model"]["vocab"]
    for code in [
        *range(33, 127),
        *range(161, 173),
        *range(174, 324),
    ]:  # gigatoken needs every byte.
        vocab.setdefault(chr(code), len(vocab))
    Path(model).write_text(json.dumps(saved))
    return model


def main(path, out, encoder, model, *more):
    path, out = Path(path), Path(out)
    out.mkdir(parents=True, exist_ok=True)
    if model == "train":
        model, more = trained(path, out, "--jieba" in more), (0, "uint16")
    write_megatron(globals()[f"by_{encoder}"](path, model), int(more[0]), more[1], out)


if __name__ == "__main__":
    main(*sys.argv[1:])
