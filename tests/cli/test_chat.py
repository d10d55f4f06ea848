"""`lowbit chat`, through a pipe and through a real pseudo-terminal."""

import json
import re
import termios

import pytest
from support.terminal import SPEED

SYSTEM = "You are Ada."
OPTIONS = ("--temp", 0, "--system", SYSTEM)
UP, LEFT, CTRL_A, CTRL_C, CTRL_D, BACKSPACE = "\x1b[A", "\x1b[D", "\x01", "\x03", "\x04", "\x7f"


@pytest.fixture
def chat(terminal, smol):
    def start(*options):
        session = terminal("chat", smol, *OPTIONS, *options)
        session.expect_prompt()
        return session

    return start


@pytest.fixture
def render(lowbit, smol):
    """The prompt for the system message and then these, from the user and the assistant in turn."""

    def prompt(*texts):
        messages = [{"role": "system", "content": SYSTEM}]
        messages += [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
        return lowbit.json("tokenize", smol, "--messages", "-", input=json.dumps(messages))

    return prompt


@pytest.fixture
def piped(lowbit, smol):
    """Each reply has one line. Returns them, the counts of each speed line, and the turns dropped in all."""

    def talk(lines, *options):
        done = lowbit("chat", smol, *OPTIONS, "--stop", "\n", *options, input="\n".join(lines))
        counts = [[int(count) for count in found] for found in re.findall(SPEED, done.stderr)]
        dropped = sum(int(count or 1) for count in re.findall(r"dropped the oldest (\d*)", done.stderr))
        return done.stdout.splitlines(), counts, dropped

    return talk


def cold_reply(lowbit, smol, prompt, tokens):
    return lowbit.json("run", smol, "--raw", "-p", prompt["text"], "--temp", 0, "--stop", "\n", "-n", tokens)["text"]


def test_a_kept_cache_gives_the_reply_of_a_cold_one(lowbit, smol, piped, render):
    replies, counts, _ = piped(["My name is Zoë.", "What is my name?"], "-n", 10)
    prompt = render("My name is Zoë.", replies[0], "What is my name?")
    assert replies[1] == cold_reply(lowbit, smol, prompt, 10)
    assert counts[0][1] == 0 and counts[1][1] > counts[0][0] and counts[1][0] == len(prompt["ids"])


def test_a_full_context_drops_old_turns_and_keeps_the_system_prompt(lowbit, smol, piped, render):
    questions = [f"Name a {thing}." for thing in ("fruit", "river", "colour", "bird", "city", "tree")]
    replies, counts, dropped = piped(questions, "-n", 1, "-c", 64)
    texts = [text for turn in zip(questions, replies, strict=True) for text in turn]
    prompt = render(*texts[2 * dropped : -1])
    assert 0 < dropped < 5 and counts[-1][0] == len(prompt["ids"]) <= 64
    assert replies[-1] == cold_reply(lowbit, smol, prompt, 1)


def test_a_reply_goes_on_when_the_context_fills_under_it(lowbit, smol):
    done = lowbit("chat", smol, *OPTIONS, "-n", 20, "--ignore-eos", "-c", 70, input="Tell a story.\nTell another.\n")
    prompt_tokens, _, reply_tokens = map(int, re.findall(SPEED, done.stderr)[1])
    assert prompt_tokens < 70 < prompt_tokens + 19 and reply_tokens == 20
    assert "dropped the oldest turn" in done.stderr and "end of the context" not in done.stderr


def test_several_lines_make_one_message(piped, render):
    lines = ["one\\", "two", "/clear", '"""', "one", "", "two\\", '"""', "/clear", '"""one"""', "", "/exit", "unread"]
    _, counts, _ = piped(lines, "-n", 1)
    assert [count[0] for count in counts] == [len(render(text)["ids"]) for text in ("one\ntwo", "one\n\ntwo\\", "one")]


def test_piped_input_stops_at_an_error(lowbit, smol):
    assert "/dance" in lowbit.fails("chat", smol, input="/dance\n")
    assert "ended inside" in lowbit.fails("chat", smol, input='"""open\n')
    assert "too long" in lowbit.fails("chat", smol, "-c", 16, "--system", "1" * 20)


def assert_same_message(session, first_keys, second_keys):
    """The cache is reused up to the last token only if the second prompt equals the first."""
    prompt_tokens, _, _ = session.say(first_keys)
    session.type("/clear\r")
    session.expect_prompt()
    assert session.say(second_keys)[:2] == [prompt_tokens, prompt_tokens - 1]
    return prompt_tokens


def test_editing_handles_utf8_in_any_locale(chat, render):
    edited = f"llo 世x{BACKSPACE}!{LEFT}界{CTRL_A}Hé"
    assert assert_same_message(chat("-n", 1), "Héllo 世界!", edited) == len(render("Héllo 世界!")["ids"])


def test_history_recalls_a_message(chat):
    assert_same_message(chat("-n", 1), "Name a fruit.", UP + UP)


@pytest.mark.parametrize("line_break", ["\r", "\n", "\r\n"])
def test_a_paste_is_one_message(chat, render, line_break):
    lines = ["/exit", "", "\tcafé\\", "end"]
    prompt_tokens, _, _ = chat("-n", 1).say(f"\x1b[200~{line_break.join(lines)}\x1b[201~")
    assert prompt_tokens == len(render("\n".join(lines))["ids"])


def test_ctrl_c_stops_the_reply_only_and_ctrl_d_leaves(chat):
    session = chat("--ignore-eos")
    session.type("Count to a thousand.\r")
    session.expect(r"\x1b\[\?2004l.{10}")
    session.type(CTRL_C)
    session.expect(r"\[stopped; ")
    session.expect_prompt()
    session.type("/help\r")
    session.expect("/clear")
    session.expect_prompt()
    session.type(CTRL_D)
    assert session.process.wait(60) == 0


def test_ctrl_c_stops_a_long_prefill_and_forgets_the_message(chat, render):
    session = chat("-n", 1, "-b", 1)
    session.type("1" * 2000 + "\r")
    session.expect(r"\x1b\[\?2004l")
    session.type(CTRL_C)
    assert session.expect(SPEED)[3] == b"0"
    session.expect_prompt()
    assert session.say("Hi")[0] == len(render("Hi")["ids"])


def test_ctrl_c_discards_what_is_typed(chat, render):
    session = chat("-n", 1)
    session.type("never mind\\\r")
    session.expect_prompt(". ")
    # As a signal it would be lost whenever it came between the prompt and the wait for a key.
    assert termios.tcgetattr(session.descriptor)[6][termios.VINTR] != CTRL_C.encode()
    session.type(CTRL_C)
    session.expect_prompt()
    assert session.say("Hi")[0] == len(render("Hi")["ids"])


def test_a_message_too_long_leaves_the_conversation_as_it_was(chat):
    session = chat("-n", 1, "-c", 64)
    first, _, _ = session.say("Hi")
    session.type("1" * 70 + "\r")
    session.expect("error: the prompt is too long")
    session.expect_prompt()
    assert session.say("Hi")[1] >= first


def test_text_cannot_drive_the_terminal(terminal, smol):
    session = terminal("run", smol, "--raw", "--show-prompt", "-p", "<\x1b[2J\u009b\a>")
    assert session.expect("<(.*)>")[1] == rb"\u001b[2J\u009b\u0007"
