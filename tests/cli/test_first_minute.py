"""What a newcomer meets first: questions, help, hints, notices, and models of the wrong kind or size."""

import re
import shlex
import subprocess

import gguf
import pytest
from support import tiny_adapters, tiny_embedders, tiny_towers
from support.scripted_model import write_scripted
from support.servers import Server, wait_until
from support.tiny_cases import CASES


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("LOWBIT_CACHE", str(tmp_path / "cache"))
    return write_scripted(tmp_path / "model", ["Hel", "lo."])


@pytest.mark.parametrize(
    ("arguments", "piped", "asked"),
    [
        (["Why?"], None, "Why?"),
        (["Why", "--temp", "0", "not?"], None, "Why not?"),
        (["[a,b]"], "", "[a,b]"),
        (["-5 + 1?"], None, "-5 + 1?"),
        (["--", "--json"], None, "--json"),
        (["list"], None, "list"),
        (["Why?"], "A text.", "Why?\n\nA text."),
        (["Why?", "-f", "-"], "A text.", "Why?\n\nA text."),
        ([], "A text.", "A text."),
        (["-p", "Why?"], "Not read.", "Why?"),
    ],
)
def test_a_question_and_its_input_make_the_prompt(lowbit, model, arguments, piped, asked):
    for naming in ([model], ["-m", model]):
        shown = lowbit("run", "--show-prompt", *naming, *arguments, input=piped).stdout
        assert shown == f"<s>user: {asked}</s><s>assistant<go>"


def test_a_question_takes_redirected_input(lowbit, model, tmp_path):
    (tmp_path / "text").write_text("A text.", "utf-16")
    with (tmp_path / "text").open() as text:
        shown = subprocess.check_output(lowbit.command("run", model, "Why?", "--show-prompt"), stdin=text)
    assert b"Why?\n\nA text." in shown


def test_run_without_a_question_chats_on_a_terminal(terminal, model):
    session = terminal("run", model, "--temp", 0)
    session.expect_prompt()
    assert session.say("Hi")[2] == 2 and session.say("Again")[1] > 0
    assert terminal("run", model, "--json").process.wait(60) == 2


def test_a_lossy_default_is_said_once_in_one_line(lowbit, model):
    def roundings(*arguments):
        return re.findall("rounding.*", lowbit(*arguments, input="Hi").stderr)

    assert lowbit("run", model, "Hi", "--quiet").stderr == ""
    [line] = roundings("run", model)
    assert all(word in line for word in ("q8_0", "int8", "f16", "--weights keep --activations f32 --kv f32"))
    assert roundings("run", model) == roundings("chat", model) == []
    with Server(lowbit, model) as server:
        assert "rounding" not in server.notices()
    assert roundings("run", model, "--weights", "keep") == ["rounding the KV cache to f16; --kv f32 avoids that"]
    # A measurement depends on them, so it always names them.
    assert roundings("bench", model, "-p", 1, "-n", 0, "-r", 1, "-t", "1,2") == [line]


def test_quiet_keeps_errors(lowbit):
    assert "absent" in lowbit.fails("run", "absent", "Hi", "--quiet")


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ("rnu m", "run"),
        ("help qantize", "quantize"),
        ("run m --tmep 0", "--temp"),
        ("run m --top_k=1", "--top-k"),
        ("run m -temp 0 -sytem a", "--system"),
        ("run m Hi --weights q4km", "q4_k_m"),
        ("run m Hi --weights kep", "keep"),
        ("run m Hi --kv fp16", "f16"),
        ("run m Hi --activations hf8", "hif8"),
        ("run smolm2 Hi", "smollm2"),
    ],
)
def test_a_slip_gets_the_nearest_name(lowbit, arguments, meant):
    done = lowbit.run(*arguments.split())
    assert done.returncode != 0 and f"(did you mean {meant}?)" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("ls", "use lowbit list"),
        ("-m model.gguf", "as in lowbit run"),
        ("run m -ngl 99", "only on the CPU"),
        ("run m --format=json", "--schema"),
        ("run smollm2:360m-instruct Hi", "smollm2:135m"),
        (f"run m Why? {__file__}", "put -f before"),
    ],
)
def test_another_programs_habit_gets_advice(lowbit, arguments, advice):
    done = lowbit.run(*arguments.split())
    assert done.returncode != 0 and advice in done.stderr


def test_help_explains_ten_flags_first_and_names_all(lowbit):
    for command in lowbit.json("help")["commands"]:
        brief, full = lowbit(command["name"], "--help").stdout, lowbit("help", command["name"]).stdout
        assert 0 < len(re.findall(r"^  -", brief, re.MULTILINE)) <= 10, command["name"]
        for option in command["options"]:
            assert set(option["flags"]) <= set(re.split(r"[\s,/]", brief))
            assert option["help"] in " ".join(full.split())


def test_a_part_of_a_model_is_named_with_the_command_that_takes_it(lowbit, tmp_path):
    adapter = tiny_adapters.write_adapter(tmp_path / "adapter", tiny_adapters.factors(CASES["llama"]))
    tiny_towers.write_smolvlm_mmproj(tower := tmp_path / "tower.gguf")
    for kind in ("adapter", "imatrix"):
        writer = gguf.GGUFWriter(tmp_path / f"{kind}.gguf", "llama")
        writer.add_type(kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    for path, kind, flag in [
        (adapter, "a LoRA adapter", "--lora"),
        (tmp_path / "adapter.gguf", "a LoRA adapter", "--lora"),
        (tmp_path / "imatrix.gguf", "an importance matrix", "--imatrix"),
        (tower, "a vision tower", "--mmproj"),
    ]:
        for command in (["run", "Hi"], ["chat"], ["serve", "--port", 0], ["pack", "-o", tmp_path / "a.lowbit"]):
            error = lowbit.fails(command[0], path, *command[1:])
            assert f"is {kind}" in error and error.endswith(f"MODEL {flag} {path}")


def test_an_embedder_or_a_chat_model_is_sent_to_its_command(lowbit, model, tmp_path):
    for command, reranks in ("embed", False), ("rerank", True):
        name = next(name for name, one in tiny_embedders.EMBEDDERS.items() if one.reranks == reranks)
        folder = tiny_embedders.write_folder(tmp_path / name, name)
        for wrong in ("run", "chat"):
            assert f"lowbit {command} {folder}" in lowbit.fails(wrong, folder, input="Hi")
    assert "lowbit run" in lowbit.fails("embed", model, "-p", "Hi")


def test_a_model_that_does_not_fit_comes_with_a_command_that_works(lowbit, smol, tmp_path, monkeypatch):
    if lowbit.is_sanitized:
        pytest.skip("the sanitizer's own memory counts against the limit")
    monkeypatch.chdir(tmp_path)
    folder = lowbit.json("pull", smol)["path"]
    for megabytes, steps in (240, 1), (90, 2):
        limit = {"LOWBIT_MEMORY_MB": megabytes}
        error = lowbit.fails("run", folder, "It's late", "-n", 1, "--weights", "keep", env=limit)
        commands = error[error.index(": lowbit ") + 2 :].split(" && ")
        assert len(commands) == steps
        for command in commands:
            lowbit(*shlex.split(command)[1:], env=limit)
    error = lowbit.fails("serve", folder, "--port", 0, "--api-key", "secret", "--api-key=hidden", env=limit)
    assert "lowbit serve" in error and "secret" not in error and "hidden" not in error


def test_ps_follows_chats_and_servers(lowbit, terminal, model, tmp_path):
    def running():
        return [(row["model"], row["command"], row["address"]) for row in lowbit.json("ps")["running"]]

    chat = terminal("chat", model)
    chat.expect_prompt()
    assert running() == [(str(model), "chat", "")] and str(chat.process.pid) in lowbit("ps").stdout.split()
    chat.process.kill()
    chat.process.wait()
    assert running() == []

    with Server(lowbit, model, write_scripted(tmp_path / "other", ["Oh"]), "--api-key", "none") as server:
        assert running() == [("", "serve", server.url)]
        server.client.chat.completions.create(model="model", messages=[{"role": "user", "content": "Hi"}])
        assert running() == [(str(model), "serve", server.url)]
        server.request("POST", "/api/generate", {"model": "model", "keep_alive": 0}, {"Authorization": "Bearer none"})
        wait_until(lambda: running() == [("", "serve", server.url)])
    assert running() == [] and not any((tmp_path / "cache/running").iterdir())
