"""A Hub on the loopback interface that takes uploads to one repository."""

import base64
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPO, TOKEN = "me/model", "hf_test"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.received += self.path.encode() + str(self.headers).encode() + body
        if self.command == "PUT":
            hub.blobs[self.path[1:]], status, answer = body, 200, {}
        elif self.headers.get("Authorization") != f"Bearer {TOKEN}":
            status, answer = 401, {"error": "Invalid credentials"}
        else:
            status, answer = hub.answer(self.path.partition("?")[0], body)
        text = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PUT = do_POST


class UploadHub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private = None  # Until the repository is made.
        self.files, self.blobs, self.received = {}, {}, b""
        self.may_commit = threading.Event()
        self.may_commit.set()
        # With these, huggingface_hub knows no other server and no other token.
        self.env = {"HF_ENDPOINT": self.url, "HF_TOKEN": TOKEN, "HF_HOME": str(home)}
        self.env |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        self.env |= {"OCTAVO_PYTHON": sys.executable, "NO_PROXY": "127.0.0.1"}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, path, body):
        if path == "/api/repos/create":
            status = 200 if self.private is None else 409
            if self.private is None:
                self.private = json.loads(body).get("visibility") == "private"
            return status, {"url": f"{self.url}/{REPO}"}
        if path == f"/api/models/{REPO}":
            siblings = [{"rfilename": name} for name in self.files]
            return 200, {"id": REPO, "private": self.private, "siblings": siblings}
        if path == "/api/validate-yaml":
            return 200, {}
        if path == f"/api/models/{REPO}/preupload/main":
            self.may_commit.wait()
            return 200, {"files": [mode_of(file["path"]) for file in json.loads(body)["files"]]}
        if path == f"/{REPO}.git/info/lfs/objects/batch":
            return 200, {"objects": [self.place_for(blob) for blob in json.loads(body)["objects"]]}
        if path == f"/api/models/{REPO}/commit/main":
            return 200, self.commit([json.loads(line) for line in body.splitlines()])
        return 404, {}

    def place_for(self, blob):
        return blob | {"actions": {"upload": {"href": f"{self.url}/{blob['oid']}"}}}

    def commit(self, lines):
        for line in lines[1:]:
            file, is_large = line["value"], line["key"] == "lfsFile"
            content = self.blobs[file["oid"]] if is_large else base64.b64decode(file["content"])
            self.files[file["path"]] = content
        return {"commitOid": "c" * 40, "commitUrl": f"{self.url}/{REPO}/commit/{'c' * 40}"}

    def download(self, folder):
        for name, content in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        return folder

    def __exit__(self, *args):
        self.may_commit.set()
        self.shutdown()
        self.server_close()


def mode_of(name):
    mode = "lfs" if name.endswith((".safetensors", ".onnx")) else "regular"
    return {"path": name, "uploadMode": mode, "shouldIgnore": False}
