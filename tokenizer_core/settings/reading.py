"""Settings that decide how files become documents."""

import codecs
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import webencodings
from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from tokenizer_core.settings.base import SettingsGroup

MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_JSON_DEPTH = 512
# The outputs have these already, so a kept field of such a name becomes kept_NAME.
OWN_COLUMNS = ("dataset", "source", "row", "hash", "text", "words", "ids")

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


def _as_names(fields: Any) -> Any:
    """One field may stand for a list of one, and a column's number for its name."""
    fields = [fields] if isinstance(fields, str | int) else fields
    if not isinstance(fields, list | tuple):
        return fields
    return [str(field) if type(field) is int else field for field in fields]


def _each_once(names: list[str]) -> list[str]:
    if "" in names:
        raise ValueError("a field's name is empty")
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{twice[0]!r} comes twice")
    return names


FieldNames = Annotated[list[str], BeforeValidator(_as_names), AfterValidator(_each_once)]
Format = Literal["text", "jsonl", "json", "csv", "tsv", "parquet", "arrow", "xlsx"]
Document = Literal["auto", "line", "paragraph", "file"]
Quotes = Literal["auto", "csv", "none"]
OnError = Literal["stop", "skip", "replace"]


class KeptField(NamedTuple):
    """`column` is its name in the outputs."""

    path: str
    column: str
    is_text: bool

    @classmethod
    def of(cls, given: str) -> KeptField:
        path = given.removesuffix(":text")
        return cls(path, f"kept_{path}" if path in OWN_COLUMNS else path, path != given)


class ReadingSettings(SettingsGroup):
    format: Format | None = Field(None, description="The files' format. Default: by their names.")
    encoding: EncodingName = Field(
        "utf-8", description="Encoding of files with no byte-order mark, such as gb18030 or big5."
    )
    document: Document = Field(
        "auto",
        description="What one document is in a text file. auto keeps code, Markdown and wrapped "
        "or indented prose whole, and otherwise takes each line.",
    )
    text_field: FieldNames = Field(
        [],
        description="The field or column that holds a record's text, or a path such as "
        "messages.content. Several are joined by a newline. Default: text.",
    )
    keep_fields: FieldNames = Field(
        [], description="A field or column to carry into the outputs, such as an id or a label."
    )
    header: bool = Field(
        True, description="Whether tables have a header row. If not, columns go by number from 1."
    )
    quotes: Quotes = Field(
        "auto", description="Whether quotes in CSV and TSV enclose values (csv) or are text (none)."
    )
    on_error: OnError = Field(
        "stop",
        description="On a bad record: stop, skip it, or replace bad characters and skip the rest.",
    )
    chunk_size: int = Field(
        16_000_000,
        ge=1,
        le=MAX_DOCUMENT_BYTES,
        description="Bytes of input in one unit of work. The default grows in a large file.",
    )

    @field_validator("keep_fields")
    @classmethod
    def _refuse_two_of_a_name(cls, fields: list[str]) -> list[str]:
        _each_once([KeptField.of(field).column for field in fields])
        return fields

    def chunk_size_at(self, offset: int) -> int:
        """Large chunks spread Prefect's cost, and small ones keep a small corpus parallel."""
        grown = 0 if self.changed("chunk_size") else min(offset // 2, 4 * self.chunk_size)
        return max(self.chunk_size, grown)

    @property
    def text_fields(self) -> list[str]:
        return self.text_field or ["text"]

    @property
    def kept_fields(self) -> list[KeptField]:
        return list(map(KeptField.of, self.keep_fields))


class ReadingKeywords(TypedDict, total=False):
    format: Format | None
    encoding: str
    document: Document
    text_field: str | int | Sequence[str | int]
    keep_fields: str | int | Sequence[str | int]
    header: bool
    quotes: Quotes
    on_error: OnError
