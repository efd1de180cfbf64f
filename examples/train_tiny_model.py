"""Train a tiny language model on tokmill's shards. Needs PyTorch.

tokmill run corpus.txt --out out --shard-format megatron
python examples/train_tiny_model.py out
"""

import sys
from itertools import chain, islice, repeat

import torch
from torch import nn
from torch.utils.data import DataLoader

from tokenizer_core import open_shards

CONTEXT, WIDTH, STEPS = 32, 64, 100


class TinyModel(nn.Module):
    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocab_size, WIDTH)
        self.recur = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.predict = nn.Linear(WIDTH, vocab_size)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.predict(self.recur(self.embed(ids))[0])


def main(folder: str) -> None:
    torch.manual_seed(0)
    shards = open_shards(folder)
    # One id more than the context, since each id's target is the next.
    windows = shards.windows(CONTEXT + 1, stride=CONTEXT)
    loader = DataLoader(windows, 16, shuffle=True, num_workers=2, persistent_workers=True)
    model = TinyModel(shards.vocab_size)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for step, ids in enumerate(islice(chain.from_iterable(repeat(loader)), STEPS + 1)):
        loss = nn.functional.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step:3}  loss {loss.item():.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
