"""The hash of a module's source and of all that it imports, for cache keys.

Imports are found by a regular expression, since parsing every file would take longer than a cached
run does. ruff forbids relative imports, which it would miss.
"""

import re
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_digest

_CORE = "tokenizer_core"
_IMPORT = re.compile(r"\n *(?:lazy )?(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))")
_DATA = (".json", ".html", ".css")


@cache
def code_hash(*modules: str) -> str:
    """Changes with any edit that could change what these modules do, and with no other."""
    digest = xxh3_128()
    for name in sorted(imported_by(*modules)):
        digest.update(name.encode() + _read(name)[0])
    return digest.hexdigest()


def imported_by(*modules: str) -> set[str]:
    """The modules and all that they import, at any depth, from the core or their own packages."""
    packages = {_CORE, *(name.partition(".")[0] for name in modules)}
    found, waiting = set(modules), list(modules)
    while waiting:
        for name in _read(waiting.pop())[1]:
            if name not in found and name.partition(".")[0] in packages and _source(name):
                found.add(name)
                waiting.append(name)
    return found


@cache
def _source(name: str) -> Path | None:
    top, *parts = name.split(".")
    file = getattr(sys.modules.get(top) or import_module(top), "__file__", None)
    if not (file and parts):
        return Path(file) if file else None
    place = Path(file).parent.joinpath(*parts)
    return next((p for p in (place.with_suffix(".py"), place / "__init__.py") if p.is_file()), None)


@cache
def _read(name: str) -> tuple[bytes, list[str]]:
    """A digest of the module with the data files that it names, and what it may import."""
    path = _source(name)
    if path is None:
        raise OSError(f"{name} has no source file, so nothing that it makes can be cached.")
    text = path.read_text("utf-8")
    imports = []
    for package, members, module in _IMPORT.findall(text):
        modules = (member for member in re.findall(r"\w+", members) if member.islower())
        imports += [module or package, *(f"{package}.{member}" for member in modules)]
    named = (path.with_name(given) for given in re.findall(r'with_name\("([\w.]+)"\)', text))
    data = (file for place in named for file in (place, *sorted(place.glob("*"))))
    contents = [file.read_bytes() for file in data if file.suffix in _DATA]
    return xxh3_128_digest(b"".join([text.encode(), *contents])), imports
