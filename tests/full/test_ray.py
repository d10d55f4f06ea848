"""lowbit.ray_serve on a Ray of the test's own, on the loopback interface."""

import importlib
import itertools
import json
import os
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests
from support import python_package

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")

STORY = "Tell a long story about a lighthouse keeper."
REQUEST = {"messages": [{"role": "user", "content": STORY}], "max_tokens": 200, "ignore_eos": True}


class RefusingProxy(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.targets.append(self.path)
        self.send_error(403)

    do_POST = do_PUT = do_CONNECT = do_GET


@pytest.fixture(scope="module")
def packed(lowbit, smol, tmp_path_factory):
    path = tmp_path_factory.mktemp("ray") / "smol.lowbit"
    lowbit("pack", smol, "-o", path)
    return path


@pytest.fixture(scope="module")
def ray(packed):
    """Any HTTP request to the outside goes to a proxy that refuses it, and fails the tests."""
    proxy = ThreadingHTTPServer(("127.0.0.1", 0), RefusingProxy)
    proxy.targets = []
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    # Ray's sockets need a short path.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(prefix="ray") as home:
        # Without this file, Ray asks the clouds' metadata services where it is, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        variables = python_package.VARIABLES | {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            # On every system, this gives the node a loopback address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        for name in ("http_proxy", "https_proxy"):
            variables[name] = variables[name.upper()] = f"http://127.0.0.1:{proxy.server_port}"
        variables["no_proxy"] = variables["NO_PROXY"] = "127.0.0.1,localhost"
        for name, value in variables.items():
            patch.setenv(name, value)
        # Ray reads some of them as it is imported.
        import ray

        ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=10**8, _temp_dir=home)
        try:
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            yield ray
        finally:
            ray.shutdown()
            proxy.shutdown()
    assert proxy.targets == []


@pytest.fixture(scope="module")
def url(ray, packed):
    from ray import serve

    python_package.load()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve.start(http_options={"host": "127.0.0.1", "port": port})
    arguments = {"model": os.fspath(packed), "replicas": "2", "parallel": "1"}
    serve.run(importlib.import_module("lowbit.ray_serve").build(arguments))
    yield f"http://127.0.0.1:{port}/"
    serve.shutdown()


def events(url, request):
    with requests.post(url, json=request, stream=True, timeout=180) as response:
        assert response.status_code == 200, response.text
        yield from map(json.loads, response.iter_lines(chunk_size=None))


def text_of(received):
    return "".join(event.get("text", "") for event in received)


def replica_actors(ray):
    names = [actor["name"] for actor in ray.util.list_named_actors(all_namespaces=True)]
    return {name.split("#")[-1]: name for name in names if "#Replica#" in name}


def test_a_reply_survives_the_loss_of_its_replica(ray, url, lowbit, packed):
    before, received = replica_actors(ray), []
    assert len(before) == 2
    for event in events(url, REQUEST):
        received.append(event)
        if len(received) == 10:
            victim = event["replica"]
            ray.kill(ray.get_actor(before[victim], namespace="serve"))

    *pieces, end = received
    expected = lowbit.json("run", packed, "-p", STORY, "-n", 200, "--ignore-eos", "--seed", end["seed"])
    assert text_of(pieces) == expected["text"]
    assert (end["finish"], end["tokens"], end["prompt_tokens"]) == ("max_tokens", 200, len(expected["prompt_ids"]))
    assert pieces[0]["replica"] == victim != pieces[-1]["replica"]

    def server_of_a_reply(user):
        reply = list(events(url, REQUEST | {"seed": end["seed"], "max_tokens": 20, "user": str(user)}))
        assert expected["text"].startswith(text_of(reply))
        return reply[0]["replica"]

    users, deadline = itertools.count(), time.monotonic() + 180
    with ThreadPoolExecutor(2) as clients:
        while set(clients.map(server_of_a_reply, itertools.islice(users, 2))) <= before.keys():
            assert time.monotonic() < deadline, "no new replica has answered"
            time.sleep(1)
    assert len(replica_actors(ray)) == 2 and victim not in replica_actors(ray)


def test_clients_that_leave_free_their_replicas(url):
    # Each of these replies would hold a replica for minutes.
    for _ in range(3):
        endless = events(url, {"prompt": "Once", "ignore_eos": True})
        assert "text" in next(endless)
        endless.close()
    start = time.monotonic()
    assert "Paris" in text_of(events(url, {"prompt": "The capital of France is", "temperature": 0, "max_tokens": 4}))
    assert time.monotonic() - start < 30


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{", "JSON object"),
        ('{"prompt": "a", "messages": []}', "either"),
        ('{"prompt": "a", "temp": 0}', "unknown option 'temp'"),
        ('{"prompt": [99999]}', "99999"),
    ],
)
def test_a_bad_request_is_refused_before_the_stream(url, body, words):
    response = requests.post(url, data=body, timeout=60)
    assert response.status_code == 400 and words in response.json()["error"]
