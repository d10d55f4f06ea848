"""On published weights, an agent calls a tool, reads its result and answers, through each client as it is shipped."""

import json
import os

import anthropic
import ollama
import pytest
from support.servers import Server, user

os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
QUESTION = "What is the weather in Oslo?"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "get_weather", "description": "Get the current weather in a city.", "parameters": SCHEMA}


@pytest.fixture(scope="module")
def server(lowbit):
    with Server(
        lowbit, os.environ.get("LOWBIT_AGENT_MODEL", MODEL), "--weights", "q4_k", "--temp", 0, "-n", 200
    ) as server:
        yield server


@pytest.fixture
def get_weather():
    cities = []

    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        cities.append(city)
        return "Snow, 17 degrees below zero"

    yield get_weather
    assert cities == ["Oslo"]


def assert_tells_the_weather(answer):
    assert "17" in answer and "tool_" not in answer, answer


@pytest.mark.parametrize("streams", [False, True])
def test_openai_chat(server, get_weather, streams):
    messages = user(QUESTION)

    def ask():
        options = {"model": MODEL, "messages": messages, "tools": [{"type": "function", "function": FUNCTION}]}
        if not streams:
            return server.client.chat.completions.create(**options).choices[0].message
        with server.client.chat.completions.stream(**options) as stream:
            return stream.get_final_completion().choices[0].message

    message = ask()
    [call] = message.tool_calls
    result = get_weather(**json.loads(call.function.arguments))
    messages += [message, {"role": "tool", "tool_call_id": call.id, "content": result}]
    assert_tells_the_weather(ask().content)


def test_openai_responses(server, get_weather):
    options = {"model": MODEL, "tools": [{"type": "function", **FUNCTION}]}
    first = server.client.responses.create(input=QUESTION, **options)
    [call] = first.output
    result = {
        "type": "function_call_output",
        "call_id": call.call_id,
        "output": get_weather(**json.loads(call.arguments)),
    }
    with server.client.responses.stream(input=[result], previous_response_id=first.id, **options) as stream:
        assert_tells_the_weather(stream.get_final_response().output_text)


def test_anthropic(server, get_weather):
    client = anthropic.Anthropic(base_url=server.url, api_key="none")
    tools = [anthropic.beta_tool(get_weather)]
    runner = client.beta.messages.tool_runner(
        model=MODEL, max_tokens=200, messages=user(QUESTION), tools=tools, max_iterations=3
    )
    assert_tells_the_weather(runner.until_done().content[0].text)


def test_ollama(server, get_weather):
    client = ollama.Client(server.url)
    messages = user(QUESTION)
    message = client.chat(MODEL, messages, tools=[get_weather]).message
    [call] = message.tool_calls
    messages += [
        message,
        {"role": "tool", "tool_name": call.function.name, "content": get_weather(**call.function.arguments)},
    ]
    chunks = client.chat(MODEL, messages, tools=[get_weather], stream=True)
    assert_tells_the_weather("".join(chunk.message.content for chunk in chunks))


def test_langchain(server, get_weather):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    weather = tool(get_weather)
    model = ChatOpenAI(model=MODEL, base_url=f"{server.url}/v1", api_key="none").bind_tools([weather])
    message = model.invoke(QUESTION)
    [call] = message.tool_calls
    assert_tells_the_weather(model.invoke([*user(QUESTION), message, weather.invoke(call)]).content)


@pytest.mark.parametrize("api", ["OpenAIChatModel", "OpenAIResponsesModel"])
def test_pydantic_ai(server, get_weather, api):
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models import openai as models
    from pydantic_ai.providers.openai import OpenAIProvider

    model = getattr(models, api)(MODEL, provider=OpenAIProvider(base_url=f"{server.url}/v1", api_key="none"))
    result = Agent(model, tools=[get_weather]).run_sync(QUESTION, usage_limits=UsageLimits(request_limit=3))
    assert_tells_the_weather(result.output)


def test_openai_agents(server, get_weather, monkeypatch):
    from agents import Agent, Runner, function_tool

    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    agent = Agent(name="Forecaster", model="smollm2", tools=[function_tool(get_weather)])
    assert_tells_the_weather(Runner.run_sync(agent, QUESTION, max_turns=3).final_output)
