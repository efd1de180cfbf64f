"""Content hashes, and the cache keys that are made of them."""

import json
from functools import cache
from hashlib import file_digest
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, xxh3_128).hexdigest()


def hash_json(*parts: object) -> str:
    return xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())


@cache
def code_hash() -> str:
    """Any edit to the core may change any output, so every key includes this."""
    core = Path(__file__).parent.parent
    sources = sorted(path for path in core.rglob("*") if path.suffix in (".py", ".json"))
    return hash_json({path.relative_to(core).as_posix(): hash_file(path) for path in sources})
