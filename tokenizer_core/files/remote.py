"""Requests to S3 and the services that speak its protocol, through fsspec's s3fs.

The client finds its own keys, so none passes through tokmill. Its messages and the server's may
quote a key, so ours are made of the error's code alone.
"""

import logging
import os
import re
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from hashlib import md5
from threading import Lock
from typing import Any, NamedTuple

lazy from aiohttp import ClientError
lazy from botocore import exceptions, parsers
lazy from fsspec.asyn import sync

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.urls import Address

RANGE_BYTES = 2**23
CONNECTIONS = 8

_WAITS = (0.1, 0.5, 2, 5, 10, 20)  # Seconds before each further try.
_FIRST_WAITS = 3  # A server that has never answered is more likely a mistake than an outage.
_BUSY = ("RequestTimeout", "SlowDown", "BadDigest", "IncompleteBody", "408", "429")
_KEYS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
_CAUSES = {
    "NoSuchBucket": "there is no such bucket. Check its name and AWS_ENDPOINT_URL",
    "NoCredentialsError": f"no keys were found. {_KEYS}. For a public bucket, set "
    "FSSPEC_S3_ANON=true",
    "404": "no such object",
    "403": f"access is denied ({{code}}). {_KEYS}, and what the bucket allows them",
    "412": "changed while it was being read. Run again once it is written",
    "passing": "the server gave no whole answer in {tries} tries ({code}). Check the network and "
    "AWS_ENDPOINT_URL",
    "other": "the request failed ({code}). Check the keys, the region and AWS_ENDPOINT_URL",
}
_connecting = Lock()
_answered: set[str] = set()  # Buckets.


class MissingError(TokmillError):
    """The bucket has no such object."""


class DeniedError(TokmillError):
    """These keys may not do that."""


class Version(NamedTuple):
    """One content of an object: any other has another `etag` or `size`."""

    address: Address
    etag: str
    size: int


def request(method: str, address: Address, **fields: Any) -> dict[str, Any]:
    """One call of the S3 API, tried again while its fault may pass. A body is read whole."""
    with _connecting:
        system = _file_system(os.getpid())  # A forked child cannot use its parent's connections.
    if "Prefix" not in fields:
        fields["Key"] = address.key
    if "Body" in fields:
        digest = md5(fields["Body"], usedforsecurity=False).digest()
        fields["ContentMD5"] = b64encode(digest).decode()
    waits = _WAITS if address.bucket in _answered else _WAITS[:_FIRST_WAITS]
    tries = 0
    while True:
        try:
            answer = system.call_s3(method, Bucket=address.bucket, **fields)
            if "Body" in answer:
                answer["Body"] = sync(system.loop, _read_body, answer["Body"])
            _answered.add(address.bucket)
            return answer
        except Exception as error:  # The client passes on those of three libraries.
            kind, code = _classified(error)
        # Raised out here, an error keeps no link to the client's own.
        if kind != "passing" or tries == len(waits):
            cause = _CAUSES[kind].format(code=code, tries=tries + 1)
            error_type = {"404": MissingError, "403": DeniedError}.get(kind, TokmillError)
            raise error_type(f"{address}: {cause}.")
        time.sleep(waits[tries])
        tries += 1


async def _read_body(body: Any) -> bytes:
    try:
        return await body.read()
    finally:
        body.close()


@cache
def _file_system(_process: int) -> Any:
    try:
        from s3fs import S3FileSystem
    except ImportError:
        raise TokmillError("an s3:// URL needs the extra: pip install 'tokmill[s3]'.") from None
    # At DEBUG, which a user's root logger may ask for, they write out each signed request.
    for logger in map(logging.getLogger, ("botocore", "aiobotocore")):
        logger.setLevel(logger.level or logging.INFO)
    options = {
        "retries": {"total_max_attempts": 1},  # Its own would not cover a body that is cut short.
        "read_timeout": 60,
        # Many services lack Amazon's newer checksums. All of them check an MD5.
        "request_checksum_calculation": "when_required",
        "response_checksum_validation": "when_required",
    }
    system = S3FileSystem(config_kwargs=options, skip_instance_cache=True)
    system.retries = 1
    return system


def _classified(error: Exception) -> tuple[str, str]:
    """The kind of a failure, as `_CAUSES` has it, and its code."""
    if isinstance(refusal := error.__cause__ or error, exceptions.ClientError):
        status = str(refusal.response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
        code = str(refusal.response.get("Error", {}).get("Code"))
        code = code if re.fullmatch("([A-Z][a-z]+)[A-Za-z]{0,40}", code) else status
        if code in _BUSY or status in _BUSY or (status.startswith("5") and status != "501"):
            return "passing", code
        return next(kind for kind in (code, status, "other") if kind in _CAUSES), code
    code = type(error).__name__
    if isinstance(getattr(error, "kwargs", {}).get("error"), ValueError):
        return "other", code  # No such request can be sent, as when a key has a line end in it.
    broken = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError
    if isinstance(error, (*broken, parsers.ResponseParserError, ClientError, TimeoutError)):
        return "passing", code
    return code if code in _CAUSES else "other", code


def version_of(address: Address) -> Version | None:
    """None if there is no such object, or none that these keys may know of."""
    if not address.key or address.key.endswith("/"):
        return None
    try:
        answer = request("head_object", address)
    except MissingError, DeniedError:
        return None
    return _version(address, answer, answer["ContentLength"])


def list_objects(prefix: Address, deep: bool = True) -> Iterator[Version]:
    """Every object whose key starts so. Some tools mark a folder with one, which is left out."""
    more: dict[str, str] = {} if deep else {"Delimiter": "/"}
    while True:
        page = request("list_objects_v2", prefix, Prefix=prefix.key, **more)
        for found in page.get("Contents", ()):
            if not found["Key"].endswith("/"):
                yield _version(Address(prefix.bucket, found["Key"]), found, found["Size"])
        if not page.get("IsTruncated"):
            return
        more["ContinuationToken"] = page["NextContinuationToken"]


def _version(address: Address, answer: dict[str, Any], size: int) -> Version:
    etag = answer.get("ETag", "").strip('"')
    if size and not etag:
        raise TokmillError(f"{address}: the server gives no ETag, so a change would go unseen.")
    return Version(address, etag, size)


def read_range(version: Version, start: int, length: int = RANGE_BYTES) -> bytes:
    """Bytes of this very version, up to its end."""
    address, etag, size = version
    end = min(start + length, size)
    if start >= end:
        return b""
    answer = request("get_object", address, Range=f"bytes={start}-{end - 1}", IfMatch=f'"{etag}"')
    # Not every server heeds If-Match.
    if answer.get("ETag", "").strip('"') != etag:
        raise TokmillError(f"{address}: {_CAUSES['412']}.")
    if len(answer["Body"]) != end - start:
        raise TokmillError(f"{address}: the server did not give the range that was asked for.")
    return answer["Body"]


def side_by_side[T](work: Callable[[T], object], items: Iterable[T]) -> None:
    """Do the work on several connections. The first failure ends what has not begun."""
    pool, begun = ThreadPoolExecutor(CONNECTIONS), set[Future[object]]()

    def wait_until(most: int) -> None:
        while len(begun) > most:
            # Once polars is imported, Ctrl-C cannot end a wait that has no timeout.
            for future in wait(begun, 1, FIRST_COMPLETED).done:
                begun.remove(future)
                future.result()

    try:
        for item in items:
            wait_until(CONNECTIONS - 1)
            begun.add(pool.submit(work, item))
        wait_until(0)
    except Exception:
        while wait(begun, 1).not_done:  # So that nothing is written after the failure is told.
            pass
        raise
    finally:
        pool.shutdown(wait=False)
