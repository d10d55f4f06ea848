"""The slash commands of `lowbit chat`, and how a reply looks on a terminal."""

import base64
import json
import re

import pytest
from support import tiny_towers
from support.scripted_model import THINKING, write_scripted
from support.terminal import SPEED

STYLE = re.compile(r"\x1b\[[\d;]*m")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_scripted(tmp_path_factory.mktemp("model"), ["Hel", "lo."])


@pytest.fixture
def talk(lowbit, model):
    return lambda *lines, flags=(): lowbit("chat", model, "--temp", 0, *flags, input="\n".join(lines))


def said(path):
    return [(message["role"], message["content"]) for message in json.loads(path.read_text())["messages"]]


def prompt_sizes(done):
    return [int(counts[0]) for counts in re.findall(SPEED, done.stderr)]


def test_help_names_every_command(talk):
    assert {"/help", "/system", "/save", "/load", "/retry", "/set"} <= set(talk("/help").stdout.split())


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("/sytem Be brief.", "did you mean /system?"),
        ("/Help", "did you mean /help?"),
        ("  /dance now", "no command /dance"),
        ("/help.", "did you mean /help?"),
        ("/", "no command /"),
        ("/clear all", "takes nothing"),
        ("/retry", "no reply"),
        ("/save", "/save FILE"),
        ("/set tmep 1", "did you mean temp?"),
        ("/set top-p 7", "from 0 to 1"),
        ("/set think on", "no switch"),
    ],
)
def test_a_wrong_command_is_never_sent(lowbit, model, line, named):
    done = lowbit.run("chat", model, input=line)
    assert done.returncode == 1 and done.stdout == "" and named in done.stderr


def test_a_path_or_a_quoted_command_is_a_message(talk, tmp_path):
    talk("/usr/bin is what?", '"""/dance"""', f"/save {tmp_path}/chat")
    assert [text for role, text in said(tmp_path / "chat") if role == "user"] == ["/usr/bin is what?", "/dance"]


def test_the_system_prompt_changes_under_a_conversation(talk, tmp_path):
    lines = ["Hi", '/system """Be', 'brief."""', "/system", f"/save {tmp_path}/a", '/system ""', f"/save {tmp_path}/b"]
    assert talk(*lines).stdout == "Hello.\nBe\nbrief.\n"
    assert said(tmp_path / "a") == [("system", "Be\nbrief."), *said(tmp_path / "b")]
    assert said(tmp_path / "b") == [("user", "Hi"), ("assistant", "Hello.")]


def test_settings_reach_the_next_reply(talk):
    done = talk("/set n 1", "Hi", "/set parameter top_k 7", "/set")
    assert done.stdout.startswith("Hel\n") and re.search(r"^top-k +7$", done.stdout, re.MULTILINE)


def test_stop_strings_come_and_go(talk):
    assert talk('/set stop "lo"', "Hi", '/set stop ""', "Hi", "/set num_predict 1", "Hi").stdout == "Hel\nHello.\nHel\n"


def test_a_refused_setting_changes_nothing(terminal, model):
    session = terminal("chat", model, "--top-p", 0.5)
    for line, shown in ("/set top-p 7", "error"), ("/set", r"top-p +0\.5"):
        session.expect_prompt()
        session.type(line + "\r")
        session.expect(shown)


def test_retry_replaces_the_reply_even_with_a_seed(lowbit, smol, tmp_path):
    lines = ["Invent a name.", "/retry", f"/save {tmp_path}/chat"]
    done = lowbit("chat", smol, "--seed", 1, "--temp", 2, "-n", 6, "--stop", "\n", input="\n".join(lines))
    first, second = done.stdout.splitlines()
    assert first != second and said(tmp_path / "chat") == [("user", lines[0]), ("assistant", second.strip())]
    assert len(set(prompt_sizes(done))) == 1


def test_a_loaded_chat_goes_on_as_the_saved_one_did(lowbit, model, talk, tmp_path):
    path = tmp_path / "my chat.json"
    whole = talk("One", f"/save '{path}'", "Two", flags=("--system", "Sé"))
    assert prompt_sizes(talk(f"/load {path}", "Two")) == prompt_sizes(whole)[1:]
    assert "One" in lowbit.json("tokenize", model, "--messages", path)["text"]
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert prompt_sizes(talk(f"/load {path}", "Two", f"/save {path}")) == prompt_sizes(whole)[1:]
    assert len(said(path)) == 5


def test_turns_that_left_the_context_are_still_saved(talk, tmp_path):
    questions = [f"Question {number}" for number in range(12)]
    done = talk(*questions, f"/save {tmp_path}/chat", f"/load {tmp_path}/chat", "Last", flags=("-c", 128))
    assert "dropped" in done.stderr and max(prompt_sizes(done)) < 128
    assert [text for role, text in said(tmp_path / "chat") if role == "user"] == questions


def test_pictures_are_saved_and_loaded(lowbit, model, tmp_path):
    seeing = tiny_towers.write_folder(tmp_path / "model", "smolvlm")
    picture = next(tiny_towers.PICTURES.glob("*.png"))
    lines = [f"/image {picture}", "One", f"/save {tmp_path}/chat", "Two", f"/load {tmp_path}/chat", "Two"]
    sizes = prompt_sizes(lowbit("chat", seeing, "--temp", 0, "-n", 1, input="\n".join(lines)))
    assert sizes[1] == sizes[2] and base64.b64encode(picture.read_bytes()).decode() in (tmp_path / "chat").read_text()
    assert "takes no pictures" in lowbit.fails("chat", model, input=f"/load {tmp_path}/chat")


def test_save_replaces_no_other_file(lowbit, model, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "exists" in lowbit.fails("chat", model, input=f"Hi\n/save {tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "mine"
    assert "exists" in lowbit.fails("chat", model, input=f"Hi\n/save {tmp_path}/a\n/clear\n/save {tmp_path}/a")
    assert len(said(tmp_path / "a")) == 2


def test_save_loses_nothing_of_a_loaded_file(lowbit, terminal, model, talk, tmp_path):
    path = tmp_path / "chat"
    path.write_text(json.dumps({"messages": [], "tools": []}))
    assert "exists" in lowbit.fails("chat", model, input=f"/load {path}\n/save {path}")
    path.unlink()
    talk("One", f"/save {path}", f"/save {tmp_path}/copy", f"/save {path}")
    session = terminal("chat", model)
    session.expect_prompt()
    session.type(f"/load {path}\r")
    session.expect(r"\[loaded")
    session.expect_prompt()
    talk(f"/load {path}", "Two", f"/save {path}")
    session.type(f"/save {path}\r")
    session.expect("exists")
    assert len(said(path)) == 4


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ({"a": 1}, "no saved chat"),
        ([{"role": "assistant", "content": "a"}], "message 1"),
        ([{"role": "user", "content": "a"}], "no reply"),
        ([{"role": "user", "content": "a"}, {"role": "assistant", "content": 1}], "message 2"),
    ],
)
def test_load_names_what_is_wrong(lowbit, model, tmp_path, content, named):
    (tmp_path / "chat").write_text(json.dumps(content))
    assert named in lowbit.fails("chat", model, input=f"/load {tmp_path}/chat")


REPLY = ["A **bold", " word** and then some more", " words\x1b[2J.\n- one"]


def test_a_terminal_gets_wrapped_markdown_and_a_pipe_the_exact_text(lowbit, terminal, tmp_path):
    model = write_scripted(tmp_path, [*THINKING, *REPLY])
    shown = terminal("run", model, "Hi", "--temp", 0, columns=21).expect(r"(\[thinking.*)\[prompt")[1].decode()
    lines = ["[thinking]", "Hmm so.", "[done thinking]", "", "A bold word and then", "some more", r"words\u001b[2J."]
    assert STYLE.sub("", shown).splitlines() == [*lines, "• one"]
    assert "\x1b[0;1mbold" in shown and "\x1b[0;2mHmm" in shown
    assert lowbit("run", model, "Hi", "--temp", 0).stdout == "".join([*THINKING, *REPLY]) + "\n"


def test_no_color_keeps_the_marks(terminal, tmp_path):
    session = terminal("run", write_scripted(tmp_path, REPLY), "Hi", "--temp", 0, env={"NO_COLOR": "1"})
    assert session.expect(r"A (.*) and then")[1] == b"**bold word**"
