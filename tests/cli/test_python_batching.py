"""The package's batches, schedulers and asyncio."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import python_package
from support import tiny_models as tiny
from support.tiny_cases import CASES

lb = python_package.load()

SEEDED = {"seed": 7, "max_tokens": 20, "ignore_eos": True}
QUESTIONS = [f"question {number} " * (1 + number) for number in range(6)]
# A reply without a limit takes hours to fill this.
CONTEXT = 10**6


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("batching"), CASES["qwen3"])


@pytest.fixture(scope="module")
def model(folder):
    return lb.Model(folder, threads=1, context=CONTEXT)


@pytest.fixture(scope="module")
def alone(model):
    return [model.chat(question, **SEEDED).result().tokens for question in QUESTIONS]


def tokens_of(replies):
    return [reply.tokens for reply in replies]


def test_a_batch_gives_what_each_prompt_would_alone(model, alone):
    before = model.tokens()
    assert tokens_of(model.chat_batch(QUESTIONS, **SEEDED)) == alone and model.tokens() == before
    assert tokens_of(model.scheduler(parallel=4).chat_batch(QUESTIONS, **SEEDED)) == alone
    assert model.batch([]) == []

    requests = [model.generate_request("a", **SEEDED | {"seed": seed}) for seed in range(3)]
    requests.append(model.chat_request("a", schema={"type": "boolean"}, seed=1))
    replies = model.batch(requests, parallel=2)
    assert tokens_of(replies) == tokens_of(model.respond(request).result() for request in requests)
    assert isinstance(replies[-1].parsed, bool) and replies[0].tokens != replies[1].tokens
    assert tokens_of(model.generate_batch(["a"], **SEEDED | {"seed": 0})) == [replies[0].tokens]


def test_replies_join_and_leave_while_one_runs(model, alone):
    with model.scheduler(parallel=2, context=CONTEXT) as scheduler, ThreadPoolExecutor(3) as threads:
        endless = scheduler.generate("a", ignore_eos=True)
        piece = next(endless)
        assert tokens_of(threads.map(lambda text: scheduler.chat(text, **SEEDED).result(), QUESTIONS)) == alone
        assert scheduler.status().running == 1
    assert endless.result().finish == "cancelled" and endless.result().text.startswith(piece)
    with pytest.raises(lb.Error, match="the Scheduler is closed"):
        scheduler.chat("a")


def test_a_dropped_stream_frees_its_slot_and_a_waiting_one_can_be_cancelled(model, alone):
    scheduler = model.scheduler(parallel=1, context=CONTEXT)
    endless = scheduler.generate("a", ignore_eos=True)
    next(endless)
    with scheduler.generate("b") as waiting:
        assert scheduler.status().waiting == 1
    assert (waiting.result().finish, waiting.result().tokens) == ("cancelled", [])
    del endless
    assert scheduler.chat(QUESTIONS[0], **SEEDED).result().tokens == alone[0]


def test_prefixes_are_shared_within_a_scope_alone(model):
    scheduler = model.scheduler()
    replies = [scheduler.generate("a" * 50, max_tokens=1, cache_scope=scope).result() for scope in "xyx"]
    assert [reply.reused_tokens > 0 for reply in replies] == [False, False, True]


def test_streams_serve_asyncio(model, alone):
    async def read(responder, question):
        async with responder.chat(question, **SEEDED) as stream:
            pieces = [piece async for piece in stream]
            content = [event.text async for event in stream.events()]
            reply = await stream
        assert "".join(pieces) == reply.text and "".join(content) == reply.content != ""
        return reply

    async def main(responder):
        assert tokens_of(await asyncio.gather(*(read(responder, question) for question in QUESTIONS))) == alone
        endless = responder.generate("a", ignore_eos=True)
        task = asyncio.ensure_future(endless)
        await anext(endless)
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (await endless).finish == "cancelled"

    asyncio.run(main(model))
    asyncio.run(main(model.scheduler(context=CONTEXT)))


def test_a_fault_during_a_reply_reaches_its_reader(lowbit, folder, tmp_path):
    path = tmp_path / "model.lowbit"
    lowbit("pack", folder, "-o", path)
    model = lb.Model(path, threads=1)
    scheduler = model.scheduler()
    os.truncate(path, 0)
    for call in (lambda: list(scheduler.generate([1, 2])), lambda: model.generate_batch([[1], [2]])):
        with pytest.raises(lb.InputError, match="model.lowbit"):
            call()


def test_python_exits_cleanly_while_a_scheduler_runs(folder):
    script = f"""if True:
        import sys, lowbit
        stream = lowbit.Model(sys.argv[1]).scheduler(context={CONTEXT}).generate("a", ignore_eos=True)
        next(stream)
        assert "pydantic" not in sys.modules"""
    command, variables = [sys.executable, "-c", script, folder], os.environ | python_package.VARIABLES
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


def test_bad_requests_are_named(folder, model):
    small = model.session(context=8)
    with pytest.raises(lb.InputError, match=r"requests\[1\]: the prompt is too long"):
        small.generate_batch(["a", "a" * 50])
    with pytest.raises(lb.InputError, match="too long"):
        model.scheduler(context=8).generate("a" * 50)
    with pytest.raises(lb.InputError, match="another model"):
        model.batch([lb.Model(folder).generate_request("a")])
    with pytest.raises(TypeError, match="a Request"):
        model.batch(["a"])
    with pytest.raises(TypeError, match="not one str"):
        model.chat_batch("a")
    with pytest.raises(lb.InputError, match="parallel"):
        model.scheduler(parallel=0)
