"""Starts `lowbit serve` on a free port of the loopback address, and talks to it."""

import http.client
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import openai

PATIENCE = 60


def user(text):
    return [{"role": "user", "content": text}]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Server:
    """A context manager. Leaving it asserts that the signal `stop` ends the server cleanly."""

    def __init__(self, lowbit, *arguments, env=None, stop=signal.SIGTERM):
        # Wine turns only SIGINT into an event that a program can handle.
        self.stop = signal.SIGINT if lowbit.path.suffix == ".exe" else stop
        self.log = tempfile.TemporaryFile()
        command = lowbit.command("serve", "--port", 0, *arguments)
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=self.log, env=os.environ | (env or {}))
        line = self.process.stdout.readline().decode()
        assert line.startswith("listening on "), self.notices()
        self.url = line.split()[-1]
        self.address = urlsplit(self.url).hostname, urlsplit(self.url).port
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key="none", max_retries=0, timeout=300)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.client.close()
        self.process.send_signal(self.stop)
        try:
            assert self.process.wait(PATIENCE) == 0, self.notices()
        finally:
            self.process.kill()
            self.process.stdout.close()
            self.log.close()

    def notices(self):
        self.log.seek(0)
        return self.log.read().decode()

    def chat(self, messages, **options):
        messages = user(messages) if isinstance(messages, str) else messages
        return self.client.chat.completions.create(model="any", messages=messages, **options)

    def complete(self, prompt, **options):
        return self.client.completions.create(model="any", prompt=prompt, **options)

    def request(self, method, path, body=None, headers=None):
        """The response, with its body in `data`. A dict or list is sent as JSON."""
        connection = http.client.HTTPConnection(*self.address, timeout=PATIENCE)
        try:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict | list) else body, headers or {})
            response = connection.getresponse()
            response.data = response.read()
            return response
        finally:
            connection.close()

    def post(self, path, body):
        response = self.request("POST", path, body)
        assert response.status == 200, response.data
        return json.loads(response.data)

    def prompt(self, messages, **fields):
        """The text that the model would be fed."""
        return self.post("/detokenize", self.post("/tokenize", {"messages": messages, **fields}))["content"]

    def begin(self, path, body):
        """A socket on which a request has been sent, and nothing read."""
        data = json.dumps(body).encode()
        connection = socket.create_connection(self.address, PATIENCE)
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
        )
        return connection

    def metric(self, name):
        lines = self.request("GET", "/metrics").data.decode().splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"lowbit_{name} "))

    def wait_for_metrics(self, generated):
        """Waits until /metrics counts `generated` tokens, which can be one decode step after the reply has ended."""
        wait_until(lambda: self.metric("generated_tokens_total") == generated)

    def peak_megabytes(self):
        """The most that was ever resident, less the mapped files that are now."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        peak, files = (int(status.split(f"{name}:")[1].split()[0]) for name in ("VmHWM", "RssFile"))
        return (peak - files) * 1024 / 1e6

    def resident_megabytes(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
