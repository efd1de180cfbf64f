"""Settings that decide how files become documents."""

from typing import Literal

import webencodings
from pydantic import Field, field_validator

from tokenizer_core.settings.base import SettingsGroup

MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_JSON_DEPTH = 512


class ReadingSettings(SettingsGroup):
    encoding: str = Field(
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
        8_000_000, ge=1, le=MAX_DOCUMENT_BYTES, description="Bytes of input in one unit of work."
    )

    @field_validator("encoding")
    @classmethod
    def _name_the_encoding(cls, label: str) -> str:
        encoding = webencodings.lookup(label) or webencodings.lookup(label.replace("_", "-"))
        if encoding is None or encoding.name == "replacement":
            raise ValueError(
                "no such encoding. Try utf-8 (with or without a byte-order mark), gb18030, gbk, "
                "big5, shift_jis, euc-kr, windows-1252 or utf-16le"
            )
        return encoding.name
