"""The pages that tokmill's own server may show: a link to each, named for the page's content."""

from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from tokenizer_core.files.atomic import atomic_path

PAGES_PATH = "/reports"  # On the server.
_REGISTRY = "tokmill-pages"  # In its folder, which no other Prefect server has.


def open_registry(server_folder: Path) -> Path:
    """For a server that is starting. Links to pages that have been removed are dropped."""
    registry = server_folder / _REGISTRY
    registry.mkdir(exist_ok=True)
    for link in registry.iterdir():
        with suppress(PermissionError):
            if not link.exists():
                link.unlink()
    return registry


def register_page(prefect_home: Path, page: Path) -> str | None:
    """The page's path on the server, or None if the server is not tokmill's own."""
    registry = prefect_home / _REGISTRY
    if not registry.is_dir():
        return None
    name = xxh3_128_hexdigest(page.read_bytes())
    with atomic_path(registry / name) as link:
        link.symlink_to(page.absolute())
    return f"{PAGES_PATH}/{name}"


def read_page(registry: Path, name: str) -> bytes | None:
    """None unless the file still holds what was registered."""
    with suppress(OSError, ValueError):
        page = (registry / name).read_bytes()
        return page if xxh3_128_hexdigest(page) == name else None
    return None
