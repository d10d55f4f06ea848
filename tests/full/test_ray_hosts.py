"""lowbit.ray_serve on two hosts made of network namespaces, through the official client.

The hosts have a cable between them and no route to anywhere else. The client runs on the cluster's head.
"""

import contextlib
import ctypes
import itertools
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Literal

import openai
import pydantic
import pytest
import requests
from support import python_package

HEAD, WORKER = "10.213.0.1", "10.213.0.2"
URL = f"http://{HEAD}:8000"
KEYS = ("first-key", "second-key")
PARALLEL = 2
STORY = "Tell a long story about a lighthouse keeper."
ENDLESS = {"extra_body": {"ignore_eos": True}}
CLONE_NEWNET = 0x40000000

# Ray finds its own address by looking for a route to a public one, even if it has been given it. Its commands are told
# the host's instead. The processes that they start skip the search, as they do on a single machine.
LAUNCHER = """
import os, ray._private.services
ray._private.services.get_node_ip_address = ray.util.get_node_ip_address = lambda address=None: "{address}"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
from {module} import {function}
{function}()
"""


class Trip(pydantic.BaseModel):
    city: Literal["Oslo", "Lima"]
    by_train: bool


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def wait_until(condition, what):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)


class Host:
    """A new network namespace. Whatever runs in it was started by this object."""

    def __init__(self, name, address, variables):
        self.name, self.address, self.variables, self.node = f"lowbit-{os.getpid()}-{name}", address, variables, None

    def create(self):
        return subprocess.run(["ip", "netns", "add", self.name], capture_output=True).returncode == 0

    def connect(self):
        ip("-n", self.name, "address", "add", f"{self.address}/30", "dev", "cable")
        for device in ("lo", "cable"):
            ip("-n", self.name, "link", "set", device, "up")

    def command(self, module, function, *arguments):
        program = LAUNCHER.format(address=self.address, module=module, function=function)
        return ["ip", "netns", "exec", self.name, sys.executable, "-c", program, *map(str, arguments)]

    def start_ray(self, log, *arguments):
        options = ("--block", "--num-cpus=1", "--object-store-memory=100000000", "--disable-usage-stats")
        command = self.command(
            "ray.scripts.scripts", "main", "start", f"--node-ip-address={self.address}", *options, *arguments
        )
        with log.open("w") as output:
            self.node = subprocess.Popen(command, env=self.variables, stdout=output, stderr=output, cwd=log.parent)
        wait_until(lambda: "Ray runtime started" in log.read_text() or self.node.poll() is not None, "Ray to start")
        assert self.node.poll() is None, log.read_text()

    def serve(self, *arguments):
        command = self.command("ray.serve.scripts", "cli", *arguments)
        subprocess.run(command, env=self.variables, cwd=self.variables["HOME"], check=True, timeout=300)

    def processes(self):
        return {int(pid) for pid in ip("netns", "pids", self.name).split()} - {os.getpid()}

    def power_off(self):
        def has_none_left():
            processes = self.processes()
            for pid in processes:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not processes

        wait_until(has_none_left, "the host's processes to end")
        if self.node:
            self.node.wait()

    def remove(self):
        self.power_off()
        ip("netns", "delete", self.name)

    def replicas(self):
        titles = []
        for pid in self.processes():
            with contextlib.suppress(OSError):
                titles.append(Path(f"/proc/{pid}/cmdline").read_bytes())
        return sum(title.startswith(b"ray::ServeReplica:default:Replica") for title in titles)

    @contextlib.contextmanager
    def entered(self):
        """Moves the calling thread to this host."""
        setns = ctypes.CDLL(None).setns
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as host:
            assert setns(host.fileno(), CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert setns(home.fileno(), CLONE_NEWNET) == 0


@pytest.fixture(scope="module")
def packed(lowbit, smol, tmp_path_factory):
    path = tmp_path_factory.mktemp("hosts") / "smol.lowbit"
    lowbit("pack", smol, "-o", path)
    return path


@pytest.fixture(scope="module")
def hosts():
    if not shutil.which("ip"):
        pytest.skip("iproute2 is not installed")
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        # Ray's sockets need a short path.
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray"))
        # Without this file, Ray asks the clouds' metadata services where it is, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        variables = os.environ | python_package.VARIABLES
        variables |= {
            "HOME": home,
            "PYTHONUNBUFFERED": "1",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        head, worker = Host("head", HEAD, variables), Host("worker", WORKER, variables)
        for host in (head, worker):
            if not host.create():
                pytest.skip("making a network namespace takes root, or CAP_SYS_ADMIN and CAP_NET_ADMIN")
            stack.callback(host.remove)
        ip("link", "add", "cable", "netns", head.name, "type", "veth", "peer", "name", "cable", "netns", worker.name)
        head.connect()
        worker.connect()
        yield head, worker


@pytest.fixture(scope="module")
def cluster(hosts, packed):
    head, worker = hosts
    home, address = Path(head.variables["HOME"]), f"--address={HEAD}:6379"
    head.start_ray(home / "head.log", "--head", "--include-dashboard=false")
    worker.start_ray(home / "worker.log", address)
    head.serve("start", address, f"--http-host={HEAD}", "--proxy-location=HeadOnly")
    arguments = (f"model={packed}", "replicas=2", f"parallel={PARALLEL}", f"api_key={','.join(KEYS)}")
    head.serve("run", address, "--non-blocking", "lowbit.ray_serve:build", *arguments)
    assert (head.replicas(), worker.replicas()) == (1, 1)


@pytest.fixture
def client(hosts, cluster):
    with hosts[0].entered(), openai.OpenAI(base_url=f"{URL}/v1", api_key=KEYS[0], max_retries=0, timeout=120) as made:
        yield made


def user(text):
    return [{"role": "user", "content": text}]


def ask(client, messages, **options):
    """The replica that answers, and the completion or its stream."""
    response = client.chat.completions.with_raw_response.create(model="any", messages=messages, **options)
    return response.headers["x-lowbit-replica"], response.parse()


def text_of(chunks):
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def a_user_for_each_replica(client, messages):
    users = {}
    for name in map(str, range(40)):
        users[ask(client, messages, max_tokens=1, user=name)[0]] = name
        if len(users) == 2:
            return users
    pytest.fail("one replica answers everything")


def test_both_hosts_reply_as_the_program_does(client, lowbit, packed):
    expected = lowbit.json("run", packed, "-p", STORY, "-n", 12, "--seed", 1)
    for name in a_user_for_each_replica(client, user(STORY)).values():
        options = {"max_tokens": 12, "seed": 1, "user": name}
        whole = ask(client, user(STORY), **options)[1]
        chunks = list(ask(client, user(STORY), stream=True, stream_options={"include_usage": True}, **options)[1])
        assert whole.choices[0].message.content == text_of(chunks) == expected["text"]
        assert whole.usage.prompt_tokens == chunks[-1].usage.prompt_tokens == len(expected["prompt_ids"])
    assert [model.id for model in client.models.list()] == [str(packed)]


def test_tools_and_response_formats(client):
    options = {"model": "any", "messages": user("Book a train to Oslo."), "seed": 1, "max_tokens": 100}
    assert isinstance(client.chat.completions.parse(response_format=Trip, **options).choices[0].message.parsed, Trip)

    options |= {"tools": [openai.pydantic_function_tool(Trip)], "tool_choice": "required", "parallel_tool_calls": False}
    whole = client.chat.completions.parse(**options).choices[0]
    with client.chat.completions.stream(**options) as stream:
        streamed = stream.get_final_completion().choices[0]
    (call,), (streamed_call,) = whole.message.tool_calls, streamed.message.tool_calls
    assert whole.finish_reason == streamed.finish_reason == "tool_calls" and call.id == streamed_call.id
    assert Trip.model_validate_json(call.function.arguments) == streamed_call.function.parsed_arguments

    history = [*options["messages"], whole.message, {"role": "tool", "tool_call_id": call.id, "content": "Booked."}]
    assert ask(client, history, tools=options["tools"], max_tokens=1)[1].usage.prompt_tokens_details.cached_tokens > 0


def test_a_conversation_returns_to_its_prefix(client):
    for name in a_user_for_each_replica(client, user("Name a river.")).values():
        messages, replicas, prompt_tokens = user("Name a river."), set(), 0
        for _ in range(3):
            replica, completion = ask(client, messages, max_tokens=4, user=name)
            assert completion.usage.prompt_tokens_details.cached_tokens >= prompt_tokens - 1
            replicas.add(replica)
            prompt_tokens = completion.usage.prompt_tokens
            messages += [completion.choices[0].message, *user("Another.")]
        assert len(replicas) == 1


def test_prefixes_stay_within_a_key_and_a_user(client):
    def cached_tokens(key, **fields):
        completion = ask(client.with_options(api_key=key), user("A secret."), max_tokens=1, extra_body=fields)[1]
        return completion.usage.prompt_tokens_details.cached_tokens

    # Of any three scopes, two share a replica.
    scopes = [{"user": "x"}, {"cache_salt": "x"}, {"prompt_cache_key": "x"}]
    assert [cached_tokens(key, **fields) for key, fields in itertools.product(KEYS, scopes)] == [0] * 6
    assert cached_tokens(KEYS[1], user="x") > 0


def test_every_route_needs_a_key(client):
    with pytest.raises(openai.AuthenticationError) as refusal:
        ask(client.with_options(api_key="wrong"), user("Hi"))
    assert refusal.value.code == "invalid_api_key"
    request = {"prompt": "The capital of France is", "temperature": 0, "max_tokens": 2}
    for path in ("/", "/other", "/v1/chat/completions", "/v1/models"):
        assert requests.post(URL + path, json=request, timeout=60).status_code == 401
    lines = requests.post(URL, json=request, headers={"Authorization": f"Bearer {KEYS[1]}"}, timeout=60).iter_lines()
    assert "Paris" in "".join(json.loads(line).get("text", "") for line in lines)


def test_errors_have_the_form_of_openais(client):
    for stream in (False, True):
        with pytest.raises(openai.BadRequestError) as refusal:
            ask(client, user("Hi"), n=2, stream=stream)
        assert (refusal.value.param, refusal.value.code) == ("n", "unsupported_parameter")
        with pytest.raises(openai.BadRequestError) as refusal:
            ask(client, user("a " * 10_000), stream=stream)
        assert refusal.value.code == "context_length_exceeded"
    with pytest.raises(openai.NotFoundError):
        client.embeddings.create(model="any", input="Hi")


def test_a_reply_joins_another_on_its_replica(client):
    replica, endless = ask(client, user(STORY), stream=True, **ENDLESS)
    with endless:
        same_replica, completion = ask(client, user(STORY), max_tokens=3, **ENDLESS)
        assert (same_replica, completion.usage.completion_tokens) == (replica, 3)
        assert all(chunk.choices[0].finish_reason is None for chunk in itertools.islice(endless, 10))


def test_clients_that_hang_up_free_their_slots(client):
    # Either kind would otherwise fill every slot, for longer than the client's timeout.
    for _ in range(2 * PARALLEL):
        ask(client, user(STORY), stream=True, **ENDLESS)[1].close()
        with pytest.raises(openai.APITimeoutError):
            ask(client, user(STORY), timeout=0.5, **ENDLESS)
    with contextlib.ExitStack() as streams:
        for _ in range(2 * PARALLEL):
            assert next(streams.enter_context(ask(client, user(STORY), stream=True, **ENDLESS)[1])).choices


def test_a_reply_survives_the_loss_of_its_host(client, hosts, lowbit, packed):
    """It comes last, since the host stays off. Each replica is given a reply, so that one is the worker's."""
    options = {"stream": True, "max_tokens": 100, "seed": 2, **ENDLESS}
    users = a_user_for_each_replica(client, user(STORY))
    streams = [ask(client, user(STORY), user=name, **options)[1] for name in users.values()]
    starts = [text_of(itertools.islice(stream, 3)) for stream in streams]
    hosts[1].power_off()
    texts = [start + text_of(stream) for start, stream in zip(starts, streams, strict=True)]
    assert texts == [lowbit.json("run", packed, "-p", STORY, "-n", 100, "--ignore-eos", "--seed", 2)["text"]] * 2

    # Only a replica that has resumed the other's reply can hold both prompts.
    answers = [ask(client, user(STORY), max_tokens=1, user=name) for name in users.values()]
    assert len({replica for replica, _ in answers}) == 1
    assert all(completion.usage.prompt_tokens_details.cached_tokens > 0 for _, completion in answers)
