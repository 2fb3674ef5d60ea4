"""A Hub on the loopback interface, with one model, that misbehaves on request."""

import hashlib
import os
import re
import socket
import struct
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

NAME = "org/model"


@dataclass
class Request:
    method: str
    file: str
    headers: dict


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path  # A proxy is sent the whole address.
        file = re.sub(r".*/resolve/[^/]*/|.*/", "", path, count=1)
        hub.requests.append(Request(self.command, file, dict(self.headers)))
        if path.startswith("/renamed/"):
            return self.reply(307, {"Location": path.replace("/renamed/", "/org/")})
        if path.startswith("/blobs/"):
            return self.reply(200, {}, hub.files[file])
        if not path.startswith(f"/{NAME}/resolve/"):
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        headers = {"X-Repo-Commit": hub.commit}
        if file not in hub.files:
            return self.reply(404, {**headers, "X-Error-Code": "EntryNotFound"})

        body = hub.files[file]
        if hub.store and file == "vocab.txt":  # Served as the Hub serves a large file.
            headers |= {"X-Linked-Etag": f'"{hashlib.sha256(body).hexdigest()}"'}
            place = f"/blobs/{file}" if hub.store is hub else hub.store.url + path
            headers |= {"X-Linked-Size": len(body), "Location": place}
            return self.reply(302, headers)
        headers["ETag"] = '"' + hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest() + '"'
        faults = hub.faults.get((self.command, file))
        return self.send_file(body, headers, faults.pop(0) if faults else None)

    do_HEAD = do_GET

    def send_file(self, body, headers, fault):
        if isinstance(fault, int):
            return self.reply(fault, {"Retry-After": 2} if fault == 429 else {})
        if fault == "rate limit":
            return self.reply(429, {"RateLimit": '"resolvers";r=0;t=1'})
        status = 200
        if "Range" in self.headers and fault != "ignore range":
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[start:]
        if fault in ("cut", "reset", "stall"):
            headers["Content-Length"] = len(body)
            body = body[:1000]
        self.reply(status, headers, body[::-1] if fault == "corrupt" else body)
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(self.connection.detach())
        if fault == "stall":
            self.rfile.read(1)  # Until the client gives up.
        return None


class FakeHub(ThreadingHTTPServer):
    def __init__(self, folder, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.commit = "a" * 40
        self.store = None  # A FakeHub, to which vocab.txt is redirected. A mirror is its own.
        # For a method and a file: a status, "cut", "reset", "stall", "corrupt", "ignore range" or
        # "rate limit".
        self.faults = {}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def downloads(self):
        return [request for request in self.requests if request.method == "GET"]

    def __exit__(self, *args):
        self.shutdown()
        self.server_close()
