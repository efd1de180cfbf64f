"""Prints a digest of what each normalising step does to every character. Any Python can run it."""

import hashlib

from tokenizer_core.text.steps import step

CODES = [*range(0xD800), *range(0xE000, 0x32400), *range(0xE0000, 0xE0200)]
# Alone, doubled, and between marks that it could move or be joined to.
PROBES = [f" {c} {c}{c} e\u0345{c}\u0334 {c}\u0307" for c in map(chr, CODES)]


if __name__ == "__main__":
    for name in "nfc", "nfkc", "hf_nfc", "strip_accents", "lower", "bert_clean":
        texts = ("".join(PROBES[at : at + 20]) for at in range(0, len(PROBES), 20))
        if name == "bert_clean":  # Its short cut is for texts that are wholly printable.
            texts = map(chr, CODES)
        done = "\n".join(map(step(name), texts))
        print(hashlib.sha256(done.encode()).hexdigest()[:12])
