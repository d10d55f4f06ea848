"""The server's limits, guards and life cycle, on a tiny model."""

import http.client
import json
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urljoin

import openai
import pytest
from support import tiny_models as tiny
from support.sensors import write_phone
from support.servers import Server, user, wait_until
from support.tiny_cases import CASES

CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
SHORT = {"prompt": "Hi", "max_tokens": 2}
ENDLESS = {"prompt": "Hi", "max_tokens": 10**6, "ignore_eos": True}
# With a context of thousands, an endless reply then outlasts any test.
SLOW = ("--max-tps", 50)
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("tiny"), CASES["llama"].changed(max_position_embeddings=200_000))


@pytest.fixture
def serve(lowbit, model):
    return lambda *options, **settings: Server(lowbit, model, "-t", 1, *options, **settings)


def error_of(response, status):
    assert (response.status, response.getheader("Content-Type")) == (status, "application/json")
    error = json.loads(response.data)["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return error["message"]


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.data = response.read()
    return response


def test_it_listens_on_loopback_and_keeps_its_folders_to_itself(serve, model):
    with serve() as server:
        assert server.address[0] == "127.0.0.1"
        assert json.loads(server.request("GET", "/health").data) == {"status": "ok"}
        assert server.client.models.list().data[0].id == model.name
        page = server.request("GET", "/")
        assert b"<textarea" in page.data and "default-src 'none'" in page.getheader("Content-Security-Policy")


def test_every_file_that_the_page_refers_to_is_served_without_a_key(serve):
    types = {"/": "text/html", "css": "text/css", "js": "text/javascript"}
    with serve("--api-key", "secret") as server:
        paths = ["/"]
        for path in paths:
            response = server.request("GET", path)
            assert response.status == 200 and response.data, path
            assert response.getheader("Content-Type") == f"{types[path.split('.')[-1]]}; charset=utf-8"
            named = re.findall(r'(?:href=|src=|from |import )"([\w./]+\.(?:css|js))"', response.data.decode())
            paths += {urljoin(path, name) for name in named} - set(paths)
        assert {"/page/chat.css", "/page/marked.js", "/page/dompurify.js", "/page/markdown.js"} <= set(paths)


def test_a_port_in_use_is_named(serve, lowbit, model):
    with serve() as server:
        assert str(server.address[1]) in lowbit.fails("serve", model, "--port", server.address[1])


def test_ollamas_port_in_use_is_put_down_to_ollama(lowbit, model):
    with socket.socket() as other:
        other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # On a machine where Ollama does run, the port is taken already.
        with suppress(OSError):
            other.bind(("127.0.0.1", 11434))
            other.listen()
        assert "if Ollama is running" in lowbit.fails("serve", model, "--port", 11434)


def test_malformed_requests(serve):
    with serve("--max-body", 1) as server:
        for body in (b"", b"{", b"[]", b"\xff\xfe", b'{"prompt": "\\ud800"}', b'{"prompt": 1e999}', b"{}"):
            error_of(server.request("POST", COMPLETIONS, body), 400)
        assert "nested" in error_of(server.request("POST", COMPLETIONS, b"[" * 100_000), 400)
        error_of(server.request("POST", COMPLETIONS, b" " * 3_000_000), 413)
        error_of(server.request("POST", COMPLETIONS, iter([b" " * 100_000] * 30)), 413)
        error_of(server.request("GET", COMPLETIONS), 405)
        error_of(server.request("GET", "/nothing"), 404)
        assert server.post(COMPLETIONS, SHORT)["choices"]


@pytest.mark.parametrize("options, env", [(("--api-key", "secret"), {}), ((), {"LOWBIT_API_KEY": "secret"})])
def test_the_key(serve, options, env):
    with serve(*options, env=env) as server:
        for wrong in ("secre", "secretsecret"):
            with pytest.raises(openai.AuthenticationError):
                server.client.with_options(api_key=wrong).completions.create(model="any", **SHORT)
        assert server.client.with_options(api_key="secret").completions.create(model="any", **SHORT).choices
        statuses = [server.request("GET", path).status for path in ("/", "/health", "/metrics", "/v1/models")]
        assert statuses == [200, 200, 401, 401]
        assert "need an API key" in server.notices() and "secret" not in server.notices()


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_several_keys(serve, tmp_path):
    def statuses(server, path, keys):
        return [server.request("GET", path, None, bearer(key)).status for key in keys]

    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbf# staff\r\n\r\n d,e \r\nf")
    with serve("--api-key-file", tmp_path / "keys", "--api-key", "a, b", "--api-key", "c") as server:
        assert statuses(server, "/v1/models", ["a", "b", "c", "d,e", "f"]) == [200] * 5
        assert statuses(server, "/v1/models", ["", "a, b", "d", "# staff"]) == [401] * 4
        assert statuses(server, "/metrics", "abf") == [200, 403, 403]
    with serve("--api-key-file", tmp_path / "keys", env={"LOWBIT_API_KEY": "a,b"}) as server:
        assert statuses(server, "/v1/models", "abfc") == [200, 200, 200, 401]


def test_an_empty_key_is_refused(lowbit, model, tmp_path):
    for keys in ("", "hunter2,"):
        message = lowbit.fails("serve", model, "--port", 0, env={"LOWBIT_API_KEY": keys})
        assert "LOWBIT_API_KEY" in message and "hunter2" not in message
    (tmp_path / "keys").write_text("# none yet\n")
    assert "no API key" in lowbit.fails("serve", model, "--port", 0, "--api-key-file", tmp_path / "keys")


@pytest.mark.parametrize("path, text", [(COMPLETIONS, {"prompt": "A secret"}), (CHAT, {"messages": user("A secret")})])
def test_prefixes_are_shared_only_within_one_key_and_scope(serve, path, text):
    def is_cached(key, fields):
        response = server.request("POST", path, text | fields | {"max_tokens": 1}, bearer(key))
        return json.loads(response.data)["usage"]["prompt_tokens_details"]["cached_tokens"] > 0

    scopes = [
        {name: value} for name in ("cache_salt", "prompt_cache_key", "user", "safety_identifier") for value in "xy"
    ]
    clients = [(key, scope) for key in "ab" for scope in [{}, {"user": 7}, {"user": "x", "cache_salt": "x"}, *scopes]]
    with serve("--api-key", "a,b") as server:
        assert not is_cached("a", {"cache_prompt": False})
        for client in clients:
            assert [is_cached(*client), is_cached(*client)] == [False, True], client
        assert not is_cached("b", scopes[-1] | {"cache_prompt": False})


def test_a_foreign_host_is_refused_on_every_method_and_route(serve):
    def status(host, method="GET", path="/v1/models", **headers):
        return server.request(method, path, None, {"Host": host} | headers).status

    with serve("--cors", "https://proxy.example") as server:
        for method in ("GET", "HEAD", "POST", "OPTIONS", "DELETE"):
            for path in ("/", "/health", "/metrics", "/v1/models", COMPLETIONS, "/nothing"):
                assert status("app.example:8080", method, path) == 403
        for host in ("localhost.app.example", "127.0.0.1.app.example", "notlocalhost", "proxy.example.org"):
            assert status(host) == 403
        for host in ("LocalHost:1", "localhost.", "[::1]:80", "127.0.0.1", "host.docker.internal:80", "proxy.example"):
            assert status(host) == 200
    with serve("--api-key", "a") as server:
        assert [status("app.example"), status("app.example", **bearer("a"))] == [401, 200]


def test_idle_and_slow_connections_do_not_keep_others_out(lowbit, model):
    # With so few descriptors the server keeps 48 connections.
    confined = type(lowbit)(lowbit.path, ("prlimit", "--nofile=160", *lowbit.emulator))
    beginnings = [b"", b"GET /hea", b"POST /tokenize HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"]
    with Server(confined, model, "-t", 1, "--grace", 0, *SLOW) as server, ExitStack() as connections:
        for stream in (False, True):
            connections.enter_context(server.begin(COMPLETIONS, ENDLESS | {"stream": stream}))
        wait_until(lambda: server.metric("running_choices") == 2)
        for number in range(180):
            connections.enter_context(socket.create_connection(server.address)).sendall(beginnings[number % 3])
            if number % 10 == 0:
                assert server.request("GET", "/health").status == 200
        assert server.post(COMPLETIONS, SHORT)["choices"]
        assert server.metric("running_choices") == 2


def test_fields_that_would_change_the_answer_are_used_or_refused(serve):
    chat = {"messages": user("Hi"), "max_tokens": 1}
    with serve() as server:
        for path, body, param in [
            (COMPLETIONS, SHORT | {"repetition_penalty": 1.1, "repeat_penalty": 1.2}, "repeat_penalty"),
            (COMPLETIONS, SHORT | {"top_logprobs": 2}, "top_logprobs"),
            (COMPLETIONS, SHORT | {"messages": user("Hi")}, "messages"),
            (COMPLETIONS, SHORT | {"tool_choice": "required"}, "tool_choice"),
            (COMPLETIONS, SHORT | {"n_indent": 4}, "n_indent"),
            (COMPLETIONS, SHORT | {"options": {"temperature": 0}}, "options"),
            (COMPLETIONS, SHORT | {"cache_salt": "x" * 2000}, "cache_salt"),
            (COMPLETIONS, SHORT | {"cache_prompt": "no"}, "cache_prompt"),
            (CHAT, chat | {"prompt": "Hi"}, "prompt"),
            (CHAT, chat | {"add_special_tokens": True}, "add_special_tokens"),
            (CHAT, {"messages": [{"role": "user", "content": "Hi", "audio": {"id": "a"}}]}, "messages[0].audio"),
            ("/tokenize", chat | {"chat_template": "{{ 1 }}"}, "chat_template"),
        ]:
            response = server.request("POST", path, body)
            assert (response.status, json.loads(response.data)["error"]["param"]) == (400, param)

        used = {"n_cmpl": 2, "max_completion_tokens": 5, "n_predict": 3, "logprobs": True, "top_logprobs": 4}
        neutral = {"min_keep": 1, "reasoning_format": "deepseek", "repetition_penalty": 1, "repeat_penalty": 1.0}
        response = server.post(COMPLETIONS, ENDLESS | used | neutral | {"temperature": 0})
        assert [list(map(len, choice["logprobs"]["top_logprobs"])) for choice in response["choices"]] == [[4] * 3] * 2
        said, refused = (
            {"messages": [*user("Hi"), {"role": "assistant", key: "No"}]} for key in ("content", "refusal")
        )
        assert server.post("/tokenize", refused) == server.post("/tokenize", said)


def test_requests_that_would_take_gigabytes(serve):
    with serve("-c", 1000) as server:
        assert "bytes" in error_of(server.request("POST", COMPLETIONS, {"prompt": "a" * 10**6}), 400)
        assert "bytes" in error_of(server.request("POST", "/v1/chat/completions", {"messages": user("a" * 10**6)}), 400)
        echoes = {"prompt": [1] * 900, "n": 128, "echo": True, "logprobs": 20}
        assert "fewer prompts" in error_of(server.request("POST", COMPLETIONS, echoes), 400)
        error_of(server.request("POST", "/tokenize", {"content": "a " * 150_000, "with_pieces": True}), 400)


def test_many_choices_do_not_keep_others_out(serve):
    with serve("--parallel", 2, "--grace", 0, *SLOW) as server:
        with server.begin(COMPLETIONS, ENDLESS | {"n": 128, "max_tokens": 20}):
            wait_until(lambda: server.metric("running_choices") == 2)
            server.post(COMPLETIONS, SHORT)
            assert server.metric("waiting_choices") > 0


def test_cors_is_opt_in(serve):
    def allowed(server, origin):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        responses = (
            server.request("OPTIONS", COMPLETIONS, None, asking),
            server.request("POST", COMPLETIONS, SHORT, asking | JSON),
        )
        return [response.getheader("Access-Control-Allow-Origin") for response in responses]

    with serve() as server:
        assert allowed(server, "http://app.example") == [None, None]
        as_a_form = {"Origin": "http://app.example", "Content-Type": "text/plain"}
        error_of(server.request("POST", COMPLETIONS, SHORT, as_a_form), 403)
        rebound = {"Origin": "http://app.example:80", "Host": "app.example:80"}
        error_of(server.request("POST", COMPLETIONS, SHORT, rebound | JSON), 403)
        assert server.request("POST", COMPLETIONS, SHORT, {"Origin": server.url}).status == 200
    with serve("--cors", "http://app.example/") as server:
        assert allowed(server, "http://app.example") == ["http://app.example"] * 2
        assert allowed(server, "http://other.example") == [None, None]


def test_a_full_queue_is_a_429_and_hanging_up_frees_a_place(serve):
    with serve("--parallel", 1, "--queue", 1, *SLOW) as server:
        with server.begin(COMPLETIONS, ENDLESS):
            wait_until(lambda: server.metric("running_choices") == 1)
            waiting = server.begin(COMPLETIONS, SHORT)
            wait_until(lambda: server.metric("waiting_choices") == 1)
            with pytest.raises(openai.RateLimitError):
                server.complete("Hi", stream=True)
        with waiting:
            assert read_response(waiting).status == 200
        assert server.metric("disconnects_total") == 1
        # One request may hold more choices than there is room for.
        assert len(server.complete("Hi", n=5, max_tokens=1).choices) == 5


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_cancels_a_prefill(serve, stream):
    length = 150_000
    with serve("-c", 200_000) as server:
        with server.begin(COMPLETIONS, {"prompt": [1] * length, "stream": stream}):
            wait_until(lambda: server.metric("prompt_tokens_total") > 0)
            # Nor does a long prompt hold up a short one.
            assert server.post(COMPLETIONS, SHORT)["choices"]
        wait_until(lambda: server.metric("running_choices") == 0)
        assert server.metric("prompt_tokens_total") < length


def test_a_prefix_survives_unrelated_requests(serve):
    with serve() as server:
        turn = user(tiny.TEXT * 2)
        first = server.chat(turn, max_tokens=5)
        for number in range(100):
            server.complete(f"{number} is unrelated", max_tokens=2)
        second = server.chat([*turn, {"role": "assistant", "content": "Yes"}, *user("And?")], max_tokens=1)
        assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens


def test_metrics(serve):
    with serve() as server:
        server.complete("Hello", max_tokens=7, extra_body={"ignore_eos": True})
        server.request("GET", '/"\\')
        server.wait_for_metrics(generated=7)
        assert server.metric("prompt_tokens_total") == 5
        assert server.metric('requests_total{route="/v1/completions",status="200"}') == 1
        assert server.metric('requests_total{route="other",status="404"}') == 1
        assert server.metric("first_token_seconds_count") == 1


def test_sigterm_lets_a_reply_finish(serve):
    with serve("--grace", 60, *SLOW) as server:
        with server.begin(COMPLETIONS, ENDLESS | {"max_tokens": 25}) as connection:
            wait_until(lambda: server.metric("running_choices") == 1)
            server.process.terminate()
            assert json.loads(read_response(connection).data)["usage"]["completion_tokens"] == 25
        assert server.process.wait(30) == 0
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(server.address)


def test_sigterm_tells_those_that_cannot_finish(serve):
    with serve("--grace", 0, *SLOW) as server, server.begin(COMPLETIONS, ENDLESS) as whole:
        stream = server.complete("Hi", max_tokens=10**6, stream=True, extra_body={"ignore_eos": True})
        wait_until(lambda: server.metric("running_choices") == 2)
        server.process.terminate()
        with pytest.raises(openai.APIError, match="stopping"):
            list(stream)
        error_of(read_response(whole), 503)
        assert server.process.wait(30) == 0


def test_a_model_without_a_template_still_completes(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, CASES["llama"])
    (model / "tokenizer_config.json").write_text("{}")
    with Server(lowbit, model, "-c", 8) as server:
        with pytest.raises(openai.BadRequestError, match="no chat template"):
            server.chat("Hi")
        response = server.complete("Hello", extra_body={"ignore_eos": True})
        assert (response.choices[0].finish_reason, response.usage.completion_tokens) == ("length", 4)


def test_a_failure_of_the_engine_reaches_every_request_and_the_health_check(serve, tmp_path):
    """The pacer fails once its temperature sensor has been gone for some seconds."""
    sensors = {name: str(value) for name, value in write_phone(tmp_path).items()}
    with serve("--max-temp", 80, "--api-key", "none", *SLOW, env=sensors) as server, ThreadPoolExecutor(1) as clients:
        whole = clients.submit(server.request, "POST", COMPLETIONS, ENDLESS, bearer("none"))
        stream = server.complete("Hi", max_tokens=10**6, stream=True, extra_body={"ignore_eos": True})
        shutil.rmtree(tmp_path / "sys")
        cause = error_of(whole.result(), 500)
        with pytest.raises(openai.APIError) as event:
            list(stream)
        assert event.value.message == cause == error_of(server.request("GET", "/health", None, bearer("none")), 503)
        assert error_of(server.request("GET", "/health"), 503) != cause

        write_phone(tmp_path)
        assert server.complete("Hi", max_tokens=1).usage.prompt_tokens_details.cached_tokens == 0
        assert server.request("GET", "/health").status == 200
