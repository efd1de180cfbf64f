"""A real S3 server on loopback, and a proxy in front of it that sees and can spoil each request."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import unquote

import pytest

KEY, SECRET, READER = "AKIDTOKMILLTESTS", "dummy/secret+of-the-tests", "AKIDTOKMILLREADER"
PUBLIC = "public"


def client_settings(port):
    """With all of these set, a client asks no metadata address and reads nothing of the user's."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [one.getsockname()[1] for one in sockets]


def _identity(key, *actions):
    return {
        "name": key,
        "credentials": [{"accessKey": key, "secretKey": SECRET}],
        "actions": actions,
    }


@contextmanager
def seaweed(folder):
    """Yields the server's port, and a client that shares no code with tokmill's."""
    weed = os.environ.get("TOKMILL_WEED") or shutil.which("weed")
    if not weed:
        pytest.skip("needs SeaweedFS: put `weed` on the path, or name it in TOKMILL_WEED")
    from botocore.config import Config
    from botocore.handlers import add_expect_header
    from botocore.session import Session

    anyone = {"name": "anonymous", "actions": [f"Read:{PUBLIC}", f"List:{PUBLIC}"]}
    identities = [_identity(KEY, "Admin"), _identity(READER, "Read", "List"), anyone]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    command = [
        *(weed, "server", "-s3", "-dir=.", "-s3.config=s3.json", "-master.telemetry=false"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.peers=none"),
        *("-volume.max=1000", "-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env={}, stdout=log, stderr=log)
    try:
        with patch.dict(os.environ, client_settings(ports["s3.port"])):
            endpoint, once = os.environ["AWS_ENDPOINT_URL"], {"total_max_attempts": 1}
            client = Session().create_client(
                "s3", endpoint_url=endpoint, config=Config(retries=once, proxies={})
            )
        # Older clients lose step with the server if they send this before an empty body.
        client.meta.events.unregister("before-call.s3", add_expect_header)
        assert made(client, PUBLIC, process), (folder / "log").read_text()
        yield ports["s3.port"], client
    finally:
        process.kill()
        process.wait()
        for port in ports.values():  # No flag moves these.
            for left in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                left.unlink()


def made(client, bucket, server=None):
    """Wait until a new bucket takes objects. On a busy machine its first write may fail."""
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline and not (server and server.poll() is not None):
        with suppress(Exception):
            client.create_bucket(Bucket=bucket)
        with suppress(Exception):
            client.put_object(Bucket=bucket, Key="ready", Body=b"yes")
            return client.delete_object(Bucket=bucket, Key="ready")
        time.sleep(0.2)
    return None


class Request(NamedTuple):
    method: str
    key: str
    query: str
    range: str | None


class Proxy(ThreadingHTTPServer):
    """`spoil` sees each request first, and may return what to do with it.

    That is a status to give, or when to close the connection: "drop" at once, "mute" once the
    server has acted, or "cut" halfway through the answer.
    """

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.port = target, self.server_address[1]
        self.reset()
        Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.seen, self.spoil = [], lambda request: None

    def handle_error(self, *_):
        """Some tests kill the client."""

    def downloads(self):
        return [request for request in self.seen if request.method == "GET" and request.range]

    def uploads(self):
        return [request for request in self.seen if request.method == "PUT"]


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        path, _, query = self.path.partition("?")
        key = unquote(path)[1:].partition("/")[2]
        request = Request(self.command, key, query, self.headers.get("Range"))
        action = "drop" if len(body) < length else self.server.spoil(request)
        self.close_connection = bool(action)
        if action and isinstance(action, int):
            # As Amazon's do, the refusal quotes the request.
            said = (
                f"<Error><Code>Odd</Code><Message>{self.headers['Authorization']}</Message></Error>"
            )
            self.answer(action, [("Content-Length", len(said))], said.encode())
        elif action != "drop":
            upstream = HTTPConnection("127.0.0.1", self.server.target)
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            upstream.request(self.command, self.path, body, headers)
            answer = upstream.getresponse()
            content, headers = answer.read(), dict(answer.getheaders())
            upstream.close()
            if headers.pop("Transfer-Encoding", None):
                headers["Content-Length"] = len(content)
            self.server.seen.append(request)
            sent = content[: len(content) // 2] if action == "cut" else content
            if action != "mute":
                self.answer(answer.status, headers.items(), sent)

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


class Bucket:
    """A test's own view of a bucket, which does not pass through the proxy."""

    def __init__(self, client, name):
        self.client, self.name, self.url = client, name, f"s3://{name}"

    def put(self, key, content):
        content = content.encode() if isinstance(content, str) else content
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def put_folder(self, folder, prefix):
        for path in sorted(folder.rglob("*")):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def names(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.name, Prefix=prefix
        )
        return {found["Key"] for page in pages for found in page.get("Contents", ())}

    def unfinished(self):
        return self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", [])
