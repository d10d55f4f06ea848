"""A Hugging Face hub on the loopback interface, with one repository and faults on request."""

import hashlib
import json
import socket
import threading
from collections import defaultdict, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

REPO = "acme/tiny"

Request = namedtuple("Request", "server method path range authorization")


def git_hash(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def is_large(name):
    return name.endswith((".safetensors", ".gguf", ".bin"))


class MockHub:
    """With `redirects` it answers as huggingface.co does, from a second server; without, as a mirror does."""

    def __init__(self):
        self.files = {}
        self.redirects = True
        self.honours_range = True
        self.gate = None  # The token that opens the files.
        self.faults = defaultdict(list)  # By file: what happens to its next GETs, each "drop", "damage" or a status.
        self.retry_after = 0
        self.scripts = {}  # By the end of a path: what answers a GET in place of the hub, given the Handler.
        self.tls = None  # With an ssl.SSLContext, each port speaks https too.
        self.claims = {}  # A "commit", "etag" or "size" to state in place of the true one.
        self.before_body = lambda name: None
        self.requests = []
        self.servers = {name: self.serve(name) for name in ("hub", "storage")}
        self.url, self.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in self.servers.values())

    def serve(self, name):
        server = Server(("127.0.0.1", 0), Handler)
        server.hub, server.name = self, name
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def close(self):
        for server in self.servers.values():
            server.shutdown()
            server.server_close()

    @property
    def commit(self):
        return self.claims.get("commit", git_hash(b"".join(self.files.values())))

    def etag(self, name):
        data = self.files[name]
        return self.claims.get("etag", hashlib.sha256(data).hexdigest() if is_large(name) else git_hash(data))

    def tree_entry(self, name):
        size = len(self.files[name])
        large = {"lfs": {"oid": self.etag(name), "size": size, "pointerSize": 134}} if is_large(name) else {}
        return {"type": "file", "path": name, "size": size, "oid": git_hash(self.files[name]), **large}

    def gets(self, name):
        """The requests that were to be answered with this file's bytes."""
        wanted = [request for request in self.requests if request.method == "GET" and request.path.endswith(f"/{name}")]
        return [request for request in wanted if not (self.redirects and "/resolve/" in request.path)]


class Server(ThreadingHTTPServer):
    def finish_request(self, request, client_address):
        tls_handshake = b"\x16"
        if self.hub.tls and request.recv(1, socket.MSG_PEEK) == tls_handshake:
            with self.hub.tls.wrap_socket(request, server_side=True) as secured:
                return super().finish_request(secured, client_address)
        return super().finish_request(request, client_address)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            try:
                self.wfile.write(body)
            except ConnectionError:
                pass  # The client has seen enough.

    def stream(self, pieces):
        """Sends raw bytes, and then hangs up."""
        try:
            for piece in pieces:
                self.wfile.write(piece)
        except ConnectionError:
            pass

    def do_GET(self):
        hub = self.server.hub
        path = unquote(urlsplit(self.path).path)
        hub.requests.append(
            Request(self.server.name, self.command, path, self.headers["Range"], self.headers["Authorization"])
        )
        scripts = [script for ending, script in hub.scripts.items() if path.endswith(ending)]
        if scripts and self.command == "GET":
            scripts[0](self)
        elif self.server.name == "storage":
            self.send_file(hub, path[1:], {"ETag": '"of-the-storage"'})
        elif path.startswith(f"/api/models/{REPO}/tree/"):
            self.answer(200, body=json.dumps([hub.tree_entry(name) for name in hub.files]).encode())
        elif path.startswith(f"/api/models/{REPO}/revision/"):
            info = {"id": REPO, "sha": hub.commit, "siblings": [{"rfilename": name} for name in hub.files]}
            self.answer(200, body=json.dumps(info).encode())
        elif path.startswith((f"/{REPO}/resolve/", "/api/resolve-cache/models/")):
            self.resolve(hub, path.split("/", 5)[5], may_redirect=path.startswith(f"/{REPO}"))
        else:
            self.answer(404 if self.headers["Authorization"] else 401, {"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_GET

    def resolve(self, hub, name, may_redirect):
        if hub.gate and self.headers["Authorization"] != f"Bearer {hub.gate}":
            return self.answer(403 if self.headers["Authorization"] else 401, {"X-Error-Code": "GatedRepo"})
        commit = {"X-Repo-Commit": hub.commit}
        if name not in hub.files:
            return self.answer(404, {"X-Error-Code": "EntryNotFound", **commit})
        etag = f'"{hub.etag(name)}"'
        if not (hub.redirects and may_redirect):
            return self.send_file(hub, name, {"ETag": etag, **commit})
        linked = {"X-Linked-Etag": etag, **commit}
        if is_large(name) or "size" in hub.claims:
            size = hub.claims.get("size", len(hub.files[name]))
            return self.answer(302, {"Location": f"{hub.storage_url}/{quote(name)}", "X-Linked-Size": size, **linked})
        return self.answer(307, {"Location": f"/api/resolve-cache/models/{hub.commit}/{quote(name)}", **linked}, b"->")

    def send_file(self, hub, name, headers):
        data, status = hub.files[name], 200
        fault = hub.faults[name].pop(0) if self.command == "GET" and hub.faults[name] else None
        if isinstance(fault, int):
            return self.answer(fault, {"Retry-After": hub.retry_after}, b"not the file")
        if self.headers["Range"] and hub.honours_range:
            start = int(self.headers["Range"].removeprefix("bytes=").split("-")[0])
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
            data, status = data[start:], 206
        headers["Content-Length"] = len(data)
        if self.command == "GET":
            hub.before_body(name)
        return self.answer(status, headers, {"drop": data[: len(data) // 2], "damage": data[::-1]}.get(fault, data))
