"""Content hashes, and the cache keys that are made of them."""

import json
from hashlib import file_digest
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, xxh3_128).hexdigest()


def hash_json(*parts: object) -> str:
    return xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())
