"""What a job is given. It needs only the standard library, as it runs among the peers too."""

from functools import cached_property
from pathlib import Path

VOCAB_SIZE = 32_000
CALLS = 50_000
DOCUMENTS = ".documents"  # In such a file, a zero byte ends each text.
WARM_UP = ["Loads the code, and leaves word caches cold:\t加载代码。"] * 2


class Case:
    def __init__(self, text, model):
        self.text, self.model = Path(text), Path(model)
        self.separator = b"\0" if self.text.suffix == DOCUMENTS else b"\n"

    @cached_property
    def lines(self):
        return self.text.read_bytes().decode().split(self.separator.decode())[:-1]

    @cached_property
    def sentences(self):
        """CALLS texts of 40 characters, from all over the corpus."""
        long = [line[:40] for line in self.lines if len(line) >= 40]
        spread = long[:: max(len(long) // CALLS, 1)]
        return (spread * (CALLS // len(spread) + 1))[:CALLS]

    @property
    def json(self):
        return str(self.model / "tokenizer.json")

    @property
    def proto(self):
        return str(self.model / "sentencepiece.model")


def one_by_one(call, items):
    return lambda: sum(len(call(item)) for item in items)
