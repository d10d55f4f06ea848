"""A server with several models."""

import json
from concurrent.futures import ThreadPoolExecutor

import ollama
import openai
import pytest
from hub_fixtures import hub  # noqa: F401
from mock_hub import REPO
from support.scripted_model import write_scripted
from support.servers import Server, user, wait_until


@pytest.fixture
def models(tmp_path):
    return [write_scripted(tmp_path / name, [f"I am {name}", *"!?.,;"]) for name in ("first", "second")]


def says(server, model):
    return (
        server.client.chat.completions.create(model=model, messages=user("Hi"), temperature=0)
        .choices[0]
        .message.content
    )


def loaded(server):
    return [model.model for model in ollama.Client(server.url).ps().models]


def test_each_answers_by_its_name_and_loads_on_first_use(lowbit, models):
    with Server(lowbit, *models, "-t", 1) as server:
        assert ([model.id for model in server.client.models.list()], loaded(server)) == (["first", "second"], [])
        assert [says(server, name) for name in ("second", "First:latest")] == ["I am second!?.,;", "I am first!?.,;"]
        assert loaded(server) == ["second", "first"]
        with pytest.raises(openai.NotFoundError, match="there are: first, second"):
            says(server, "third")
        assert server.request("POST", "/v1/chat/completions", {"messages": user("Hi")}).status == 400


def test_two_of_one_name_need_aliases(lowbit, models, tmp_path):
    (tmp_path / "other").mkdir()
    twin = write_scripted(tmp_path / "other/first", ["I am the twin"])
    assert "--alias" in lowbit.fails("serve", models[0], twin, "--port", 0)
    with Server(lowbit, models[0], twin, "-a", "one", "-a", "two", "-t", 1) as server:
        assert says(server, "two") == "I am the twin"


def test_idle_models_are_unloaded_but_a_single_one_stays(lowbit, models):
    with Server(lowbit, *models, "--idle", 0, "-t", 1) as server:
        client = ollama.Client(server.url)
        assert client.generate("first", keep_alive="1h").done_reason == "load"
        says(server, "second")
        wait_until(lambda: loaded(server) == ["first"])
        assert client.generate("first", keep_alive=0).done_reason == "unload"
        wait_until(lambda: loaded(server) == [])
    with Server(lowbit, models[0], "--idle", 0, "-t", 1) as server:
        assert says(server, "any name") == "I am first!?.,;"
        assert loaded(server) == ["first"]


def test_a_model_makes_room_only_after_its_replies(lowbit, models):
    # A sanitizer's own memory would pass the limit, so there the room is counted in models.
    flags, env = (["--models-max", 1], {}) if lowbit.is_sanitized else ([], {"LOWBIT_MEMORY_MB": "70"})
    with (
        Server(lowbit, *models, "--max-tps", 100, "-t", 1, *flags, env=env) as server,
        ThreadPoolExecutor(6) as pool,
    ):
        names = ["first", "second", "second"] * 8
        assert list(pool.map(lambda name: says(server, name), names)) == [f"I am {name}!?.,;" for name in names]
        assert len(loaded(server)) == 1


def test_a_model_that_cannot_load_fails_alone(lowbit, models):
    with Server(lowbit, *models, "-t", 1) as server:
        (models[0] / "tokenizer.json").write_text("{")
        with pytest.raises(openai.InternalServerError, match="cannot load first"):
            says(server, "first")
        assert says(server, "second") == "I am second!?.,;"


def test_alone_it_offers_what_is_downloaded_and_pulls_more(lowbit, hub, models):  # noqa: F811
    hub.files = {file.name: file.read_bytes() for file in models[0].iterdir()}
    with Server(lowbit, "-t", 1) as server:
        client = ollama.Client(server.url)
        assert client.list().models == []
        forwarded = server.request("POST", "/api/pull", {"model": REPO}, {"X-Forwarded-For": "192.0.2.1"})
        assert (forwarded.status, "api-key" in json.loads(forwarded.data)["error"]) == (403, True)
        with pytest.raises(ollama.ResponseError, match="names no model"):
            client.pull("vicuna")
        assert list(client.pull(f"hf.co/{REPO}", stream=True))[-1].status == "success"
        assert says(server, REPO) == "I am first!?.,;"
    with Server(lowbit, "-t", 1) as server:
        assert [model.id for model in server.client.models.list()] == [REPO]


def test_the_log_has_a_line_for_each_request_without_its_text(lowbit, models):
    with Server(lowbit, models[0], "--jinja", "-fa", "-ngl", 99, "--flash-attn", "off", "-t", 1) as server:
        timings = server.chat("a secret", temperature=0).timings
        assert (timings["cache_n"], timings["predicted_n"]) == (0, 6) and timings["prompt_per_second"] > 0
        server.request("GET", "/a-secret")
        wait_until(lambda: " 404 " in server.notices() and "reply=6" in server.notices())
        log = server.notices()
    assert "POST /v1/chat/completions 200" in log and "secret" not in log
    assert all(f"{flag} has no effect" in log for flag in ("--jinja", "-fa", "-ngl"))
