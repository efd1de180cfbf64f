"""Copying a finished run to object storage, in the layout of files/published.py.

Nothing there is ever deleted. An upload that was cut short goes on from what the server has.
"""

import json
from contextlib import suppress
from hashlib import md5
from pathlib import Path
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.published import FOLDER_KEY, LATEST, File, folder_name, read_published
from tokenizer_core.files.remote import (
    RANGE_BYTES,
    DeniedError,
    MissingError,
    Version,
    list_objects,
    request,
    side_by_side,
    version_of,
)
from tokenizer_core.files.urls import Address
from tokenizer_core.runs.history import REPORT, RunOnDisk
from tokenizer_core.runs.holding import MANIFEST
from tokenizer_core.runs.manifest import Output

_MOST_PARTS = 10_000  # S3's limit.


class Uploaded(NamedTuple):
    folder: str
    sent: int
    already_there: int


def check_destination(url: str) -> None:
    """Refuse a place that an upload could not use. The trial leaves no object behind."""
    latest = Address.of(url) / LATEST
    _refuse_strangers(latest)
    trial = request("create_multipart_upload", latest)["UploadId"]
    with suppress(DeniedError):
        request("abort_multipart_upload", latest, UploadId=trial)


def _refuse_strangers(latest: Address) -> None:
    is_taken = any(found.address == latest for found in list_objects(latest))
    if is_taken and not read_published(latest):
        raise TokmillError(
            f"{latest}: not a manifest of tokmill's, so it is not replaced. "
            "Move it, or choose another --publish."
        )


def upload(run: RunOnDisk, url: str) -> Uploaded:
    try:
        return _upload(run, Address.of(url))
    except TokmillError as error:
        raise TokmillError(
            f"the upload failed: {error} The run is whole in {run.folder}. "
            "Run the same command again to resume the upload."
        ) from None


def _upload(run: RunOnDisk, root: Address) -> Uploaded:
    files = run.manifest.files
    name = folder_name({path: File(file.hash, file.bytes) for path, file in files.items()})
    folder = root / name
    there = {found.address: found for found in list_objects(folder / "")}
    sent = []

    def send(path: str) -> None:
        if _send_file(run.folder / path, files[path], folder / path, there.get(folder / path)):
            sent.append(path)

    side_by_side(send, files)
    manifest = (run.folder / MANIFEST).read_bytes()
    for path, content in (REPORT, (run.folder / REPORT).read_bytes()), (MANIFEST, manifest):
        _put(folder / path, content, there.get(folder / path))
    _refuse_strangers(root / LATEST)
    pointer = json.dumps({FOLDER_KEY: name} | json.loads(manifest), indent=1, ensure_ascii=False)
    _put(root / LATEST, pointer.encode(), version_of(root / LATEST))
    return Uploaded(str(folder), len(sent), len(files) - len(sent))


def _put(address: Address, content: bytes, found: Version | None) -> None:
    if not (found and found.etag == _md5(content)):
        kind = "text/html; charset=utf-8" if address.name == REPORT else "application/json"
        request("put_object", address, Body=content, ContentType=kind)


def _send_file(path: Path, file: Output, address: Address, found: Version | None) -> bool:
    """Whether it had to be sent. A size alone would not show that an object was overwritten."""
    if found and found.size == file.bytes and _is_ours(found, path, file):
        return False
    if not file.matches(path):
        raise TokmillError(f"{path}: changed since the run wrote it. The next run mends it.")
    if file.bytes <= RANGE_BYTES:
        request("put_object", address, Body=path.read_bytes(), Metadata={"xxh3": file.hash})
    else:
        _send_parts(path, file, address)
    return True


def _is_ours(found: Version, path: Path, file: Output) -> bool:
    """An ETag is an MD5 only for an object that was sent whole and is not encrypted."""
    if file.bytes <= RANGE_BYTES and found.etag == _md5(path.read_bytes()):
        return True
    return request("head_object", found.address)["Metadata"].get("xxh3") == file.hash


def _send_parts(path: Path, file: Output, address: Address) -> None:
    upload_id, etags = _unfinished(address)
    if not upload_id:
        begun = request("create_multipart_upload", address, Metadata={"xxh3": file.hash})
        upload_id = begun["UploadId"]
    size, parts = max(RANGE_BYTES, -(-file.bytes // _MOST_PARTS)), []
    with path.open("rb") as opened:
        for number, content in enumerate(iter(lambda: opened.read(size), b""), 1):
            etag = etags.get(number, "")
            if etag.strip('"') != _md5(content):
                fields = {"UploadId": upload_id, "PartNumber": number, "Body": content}
                etag = request("upload_part", address, **fields)["ETag"]
            parts.append({"PartNumber": number, "ETag": etag})
    whole = {"UploadId": upload_id, "MultipartUpload": {"Parts": parts}}
    try:
        request("complete_multipart_upload", address, **whole)
    except MissingError:  # If only the answer was lost, the second try finds the upload gone.
        found = version_of(address)
        if not (found and _is_ours(found, path, file)):
            raise


def _unfinished(address: Address) -> tuple[str | None, dict[int, str]]:
    """An upload of this object that was begun, and the ETags of its first thousand parts."""
    with suppress(DeniedError, MissingError):
        begun = request("list_multipart_uploads", address, Prefix=address.key).get("Uploads", ())
        for one in begun:
            if one["Key"] == address.key:
                parts = request("list_parts", address, UploadId=one["UploadId"]).get("Parts", ())
                return one["UploadId"], {part["PartNumber"]: part["ETag"] for part in parts}
    return None, {}


def _md5(content: bytes) -> str:
    return md5(content, usedforsecurity=False).hexdigest()
