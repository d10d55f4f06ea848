"""A proxy in front of a Server, which records chat requests and can hold or break a reply at a chosen event."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.servers import PATIENCE


class Relay:
    """A context manager. After `hold_at(text)`, the next reply waits behind the first event that has the text."""

    def __init__(self, server):
        self.chats = []
        self._held_at = None
        self._released = threading.Event()
        self._is_cut = False
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def forward(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                held_at = None
                if self.path.endswith("/chat/completions"):
                    held_at, relay._held_at = relay._held_at, None
                    relay.chats.append(json.loads(body))
                response = server.request(self.command, self.path, body or None, dict(self.headers))
                with suppress(ConnectionError):
                    self.send_response(response.status)
                    for name in ("Content-Type", "Content-Security-Policy"):
                        if value := response.getheader(name):
                            self.send_header(name, value)
                    self.end_headers()
                    relay._write(self.wfile, response.data, held_at)

            do_GET = do_POST = forward

            def log_message(self, *_):
                pass

        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *failure):
        self.release()
        self._listener.shutdown()
        self._listener.server_close()

    def hold_at(self, text):
        self._released.clear()
        self._held_at, self._is_cut = text.encode(), False

    def release(self):
        self._released.set()

    def cut(self):
        self._is_cut = True
        self.release()

    def _write(self, stream, data, held_at):
        end = data.index(b"\n\n", data.index(held_at)) + 2 if held_at else len(data)
        stream.write(data[:end])
        if held_at and self._released.wait(PATIENCE) and not self._is_cut:
            stream.write(data[end:])
