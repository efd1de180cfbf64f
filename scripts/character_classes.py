"""Write tokenizer_core/text/characters.json by asking tokenizers about every character.

Python's own Unicode tables change with its version, and ids must not. Run this only to adopt
a newer Unicode: it changes how stored models split the characters that were added.
"""

import json
import unicodedata
from itertools import groupby
from pathlib import Path

import polars as pl
import regex
from sentencepiece import SentencePieceNormalizer
from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec
from tokenizers import Regex, normalizers, pre_tokenizers

CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
TARGET = Path(__file__).parent.parent / "tokenizer_core" / "text" / "characters.json"


def matching(pattern):
    remove = pre_tokenizers.Split(Regex(pattern), "removed").pre_tokenize_str
    return lambda char: not remove(char)


def bert(step):
    off = {"clean_text": False, "handle_chinese_chars": False, "strip_accents": False}
    return normalizers.BertNormalizer(lowercase=False, **{**off, step: True}).normalize_str


def one_rule_map(old, new):
    normaliser = SentencePieceNormalizer(norm_map=[(old, new)])
    return NormalizerSpec.FromString(normaliser.serialized_normalizer_spec()).precompiled_charsmap


def ranges(test):
    codes = [ord(char) for char in CHARACTERS if test(char)]
    runs = [
        [code for _, code in run] for _, run in groupby(enumerate(codes), lambda e: e[1] - e[0])
    ]
    return " ".join(f"{run[0]:x}-{run[-1]:x}" for run in runs)


def in_unicode_14():
    """The characters that the normal forms keep to. Of our regex engines, only polars' has Age."""
    characters = pl.Series(CHARACTERS)
    return set(characters.filter(characters.str.contains(r"[\p{Age=14.0}--\p{Cn}]")))


def main():
    known = in_unicode_14()
    whitespace = pre_tokenizers.Whitespace().pre_tokenize_str
    bert_split = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    clean, pad, strip = bert("clean_text"), bert("handle_chinese_chars"), bert("strip_accents")
    nfd, lower = normalizers.NFD().normalize_str, normalizers.Lowercase().normalize_str
    digits = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str
    mapped = normalizers.Precompiled(one_rule_map("ª", "a")).normalize_str

    def unknown_to_tokenizers(char):
        # Between marks of the highest and lowest class, any mark is moved.
        probe = "\u0345" + char + "\u0334"
        return char not in known or nfd(probe) != unicodedata.normalize("NFD", probe)

    tests = {
        "letter": matching(r"\p{L}"),
        "number": matching(r"\p{N}"),
        "space": matching(r"\s"),
        "word": lambda char: whitespace("a" + char)[0][0] == "a" + char,
        "bert_punctuation": lambda char: len(bert_split("a" + char + "a")) == 3,
        "bert_han": lambda char: pad(char) != char,
        "bert_control": lambda char: not clean(char),
        "bert_accent": lambda char: nfd(char) == char and not strip(char),
        "after_unicode_9": unknown_to_tokenizers,
        "after_unicode_14": lambda char: char not in known,
        "mark": matching(r"\p{M}"),
        "upper": matching(r"[\p{Lu}\p{Lt}]"),
        "lower": matching(r"\p{Ll}"),
        "symbol": matching(r"[\p{P}\p{S}]"),
        "han": matching(r"\p{Han}"),
        "digit": lambda char: len(digits("a" + char)) == 2,
        # A character map replaces only the start of a grapheme of six bytes or more.
        "grapheme_end": lambda char: mapped("ª\u0301" + char * 2).startswith("a\u0301"),
        "grapheme_start": lambda char: mapped(char * 2 + "ª\u0301").endswith("a\u0301"),
        "grapheme_alone": regex.compile(r"[\p{GCB=Control}\r\n]").match,
    }
    table = {name: ranges(test) for name, test in tests.items()}
    table["recent_lower_case"] = {
        c: lower(c) for c in CHARACTERS if lower(c) != (c.lower() if c in known else c)
    }
    TARGET.write_text(json.dumps(table, indent=1) + "\n", encoding="ascii")


if __name__ == "__main__":
    main()
