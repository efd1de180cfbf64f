"""Addresses in object storage. One that is refused is never repeated: it may hold a secret."""

import re
from typing import NamedTuple

from tokenizer_core.errors import TokmillError

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")
_S3 = re.compile(r"(?i:s3)://?([A-Za-z0-9][\w.-]{1,254})(?:/([^\ud800-\udfff]*))?", re.ASCII)


def is_url(name: str) -> bool:
    """Also one that a Path has robbed of its second slash."""
    return bool(_SCHEME.match(name))


class Address(NamedTuple):
    """An object, or the prefix that stands for a folder. The key is as typed, with no escapes."""

    bucket: str
    key: str

    @classmethod
    def of(cls, url: str) -> Address:
        if "?" in url or re.match(r"[^/]*/+([^/]*@|[^/]*:.*@)", url):
            raise TokmillError(
                "a URL may not hold a user, a password, a signature or any other query. Give "
                "s3://BUCKET/PATH, with the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        if found := _S3.fullmatch(url):
            return cls(found[1], found[2] or "")
        scheme = _SCHEME.match(url)
        if scheme and scheme[1].lower() != "s3":
            raise TokmillError(
                f"{scheme[1]}:// URLs are not supported. Give s3://BUCKET/PATH, and name a service "
                "other than Amazon's in AWS_ENDPOINT_URL."
            )
        raise TokmillError("a URL must have the form s3://BUCKET/PATH.")

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> Address:
        return Address(self.bucket, self.folder + name)

    @property
    def folder(self) -> str:
        """What every key inside it starts with."""
        return self.key.removesuffix("/") + "/" if self.key else ""

    @property
    def name(self) -> str:
        return self.key.removesuffix("/").rpartition("/")[2]

    @property
    def parent(self) -> Address:
        return Address(self.bucket, self.key.removesuffix("/").rpartition("/")[0])
