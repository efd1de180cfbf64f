"""What to say when records lack the text field."""

from collections.abc import Sequence

_MOST_LISTED = 30


def no_such_field(field: str, names: Sequence[str]) -> str:
    listed = ", ".join(repr(name[:60]) for name in names[:_MOST_LISTED]) or "none"
    more = ", ..." if len(names) > _MOST_LISTED else ""
    return f"no field {field!r}. Choose with --text-field among the fields it has: {listed}{more}"
