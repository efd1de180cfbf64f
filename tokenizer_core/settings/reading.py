"""Settings that decide how files become documents."""

import codecs
from typing import Annotated, Literal, TypedDict

import webencodings
from pydantic import AfterValidator, Field

from tokenizer_core.settings.base import SettingsGroup

MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_JSON_DEPTH = 512

_WEB_LABELS = {
    "utf-8-sig": "utf-8",
    "utf-16-le": "utf-16le",
    "utf-16-be": "utf-16be",
    "big5hkscs": "big5",
    "cp950": "big5",
    "cp932": "shift_jis",
    "cp949": "euc-kr",
}


def _web_label(python_name: str) -> str:
    try:
        name = codecs.lookup(python_name).name
    except LookupError:
        return python_name
    return _WEB_LABELS.get(name, name.replace("_", "-"))


def _name_the_encoding(label: str) -> str:
    encoding = webencodings.lookup(label) or webencodings.lookup(_web_label(label))
    if encoding is None or encoding.name == "replacement":
        raise ValueError(
            "no such encoding. Try utf-8 (with or without a byte-order mark), gb18030, gbk, "
            "big5, shift_jis, euc-kr, windows-1252 or utf-16le"
        )
    return encoding.name


EncodingName = Annotated[str, AfterValidator(_name_the_encoding)]


class ReadingSettings(SettingsGroup):
    encoding: EncodingName = Field(
        "utf-8", description="Encoding of files with no byte-order mark, such as gb18030 or big5."
    )
    document: Literal["line", "paragraph", "file"] = Field(
        "line", description="What one document is in a text file."
    )
    text_field: str = Field(
        "text", min_length=1, description="The field or column that holds a record's text."
    )
    quotes: Literal["auto", "csv", "none"] = Field(
        "auto", description="Whether quotes in CSV and TSV enclose values (csv) or are text (none)."
    )
    on_error: Literal["stop", "skip", "replace"] = Field(
        "stop",
        description="On a bad record: stop, skip it, or replace bad characters and skip the rest.",
    )
    chunk_size: int = Field(
        16_000_000, ge=1, le=MAX_DOCUMENT_BYTES, description="Bytes of input in one unit of work."
    )


class ReadingKeywords(TypedDict, total=False):
    encoding: str
    document: Literal["line", "paragraph", "file"]
    text_field: str
    quotes: Literal["auto", "csv", "none"]
    on_error: Literal["stop", "skip", "replace"]
