"""HTTP itself, on raw sockets: framing, keep-alive and what is not HTTP."""

import http.client
import json
import socket

import pytest
from support import tiny_models as tiny
from support.servers import PATIENCE, Server
from support.tiny_cases import CASES

BODY = b'{"prompt": "Hi", "max_tokens": 2, "stream": true}'
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def server(lowbit, tmp_path_factory):
    model = tiny.write_folder(tmp_path_factory.mktemp("tiny"), CASES["llama"])
    with Server(lowbit, model, "-t", 1, "--max-body", 1) as running:
        yield running


@pytest.fixture
def connection(server):
    with socket.create_connection(server.address, PATIENCE) as opened:
        yield opened


def post(*headers, version="1.1"):
    lines = [f"POST /v1/completions HTTP/{version}", "Host: localhost", *headers, "", ""]
    return "\r\n".join(lines).encode()


def all_that_comes(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def test_one_connection_takes_many_requests_of_any_kind(server):
    client = http.client.HTTPConnection(*server.address, timeout=PATIENCE)
    client.connect()
    first = client.sock
    for method, path, body, status, ending in [
        ("HEAD", "/health", None, 200, b""),
        ("POST", "/v1/completions", BODY, 200, b"data: [DONE]\n\n"),
        ("OPTIONS", "/v1/completions", None, 204, b""),
        ("POST", "/v1/completions", b" " * 2_000_000, 413, b"}"),
        ("POST", "/v1/completions", iter([BODY[:9], BODY[9:]]), 200, b"data: [DONE]\n\n"),
        ("GET", "/hea%6Cth?x=%zz", None, 200, b'"ok"}'),
    ]:
        client.request(method, path, body)
        response = client.getresponse()
        assert (response.status, response.read().endswith(ending), client.sock) == (status, True, first)
    client.close()


def test_requests_sent_together_are_answered_in_turn(connection):
    connection.sendall(HEALTH + b"GET /nothing HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
    assert [part[:3] for part in all_that_comes(connection).split(b"HTTP/1.1 ")[1:]] == [b"200", b"404"]


def test_a_client_that_asks_first_is_told_whether_to_send(connection):
    connection.sendall(post("Expect: 100-continue", f"Content-Length: {len(BODY)}"))
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(BODY + post("Expect: 100-continue", "Content-Length: 2000000"))
    assert [part[:3] for part in all_that_comes(connection).split(b"HTTP/1.1 ")[1:]] == [b"200", b"413"]


def test_a_stream_to_an_old_client_ends_with_the_connection(connection):
    connection.sendall(post(f"Content-Length: {len(BODY)}", version="1.0") + BODY)
    *events, last = all_that_comes(connection).split(b"\r\n\r\n", 1)[1].split(b"data: ")[1:]
    assert all(json.loads(event)["choices"] for event in events) and last == b"[DONE]\n\n"


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"\x16\x03\x01\x02\x00\x01\r\n\r\n", 400),
        (post("Content-Length: -1"), 400),
        (post("Content-Length: 1", "Content-Length: 2") + b"{}", 400),
        (post("Content-Length: 2", "Transfer-Encoding: chunked") + b"0\r\n\r\n", 400),
        (post("Transfer-Encoding: chunked") + b"zz\r\n", 400),
        (post("Transfer-Encoding: gzip"), 400),
        (post("Cookie: " + "x" * 100_000), 431),
    ],
    ids=["tls", "negative", "two-lengths", "length-and-chunks", "bad-chunk", "other-coding", "long-header"],
)
def test_what_is_malformed_is_refused_and_ends_the_connection(server, connection, request_bytes, status):
    connection.sendall(request_bytes + HEALTH)
    answer = all_that_comes(connection)
    assert answer.startswith(b"HTTP/1.1 %d " % status) and answer.count(b"HTTP/1.1") == 1
    assert server.request("GET", "/health").status == 200
