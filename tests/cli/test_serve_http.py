"""The server's limits, guards and life cycle, on a tiny model."""

import http.client
import json
import socket

import openai
import pytest
from support import tiny_models as tiny
from support.servers import Server, user, wait_until
from support.tiny_cases import CASES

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


def test_a_port_in_use_is_named(serve, lowbit, model):
    with serve() as server:
        assert str(server.address[1]) in lowbit.fails("serve", model, "--port", server.address[1])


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


def test_an_empty_key_is_refused(lowbit, model):
    assert "LOWBIT_API_KEY" in lowbit.fails("serve", model, "--port", 0, env={"LOWBIT_API_KEY": ""})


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
        wait_until(lambda: server.metric("generated_tokens_total") == 7)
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
