"""A model's strings cannot drive a terminal, and reach a pipe as they are."""

import contextlib
import json
import os
import pty
import re
import subprocess
import tty

import numpy as np
import pytest
from mock_hub import REPO, MockHub
from support import tiny_models
from support.tiny_cases import CASES
from tokenizers import pre_tokenizers

CASE = CASES["llama"]
HOSTILE = "<\x1b]0;title\x07\x9b2J\r\x08\x7f\u202e\u2066\u2028>"
SHOWN = r"<\u001b]0;title\u0007\u009b2J\u000d\u0008\u007f\u202e\u2066\u2028>"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
OWN_PROGRESS_BAR = re.compile(r"\r([^\r\x1b]*)\x1b\[K")
ONE_TOKEN = ("-n", 1, "--temp", 0, "-t", 1)


def on_terminal(lowbit, *arguments, input=b"", env=None):
    """All that a terminal gets from both streams, which must be UTF-8 without a control character."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    streams = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": theirs}
    received = b""
    with subprocess.Popen(lowbit.command(*arguments), env=os.environ | (env or {}), **streams) as process:
        os.close(theirs)
        process.stdin.write(input)
        process.stdin.close()
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while piece := os.read(ours, 65536):
                received += piece
    os.close(ours)
    text = OWN_PROGRESS_BAR.sub(r"\1", received.decode())
    assert not CONTROL.search(text), text
    return text


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def model(tmp_path):
    """All its logits are equal, so it says token 0, which is HOSTILE."""
    tensors = tiny_models.weights(CASE)
    tensors["lm_head.weight"][:] = 0
    folder = tiny_models.write_folder(tmp_path / "model", CASE, tensors)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    [(spelling, _)] = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str(HOSTILE)
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary[spelling] = vocabulary.pop("th")
    vocabulary[spelling], vocabulary["!"] = vocabulary["!"], vocabulary[spelling]
    edit_json(folder / "tokenizer.json", model=tokenizer["model"] | {"merges": []})
    return folder


def test_a_reply_is_escaped_on_a_terminal(lowbit, model):
    assert SHOWN in on_terminal(lowbit, "run", model, "-p", "a", *ONE_TOKEN)
    assert SHOWN in on_terminal(lowbit, "chat", model, *ONE_TOKEN, input=b"a\n")


def test_a_reply_is_exact_in_a_pipe(lowbit, model):
    assert lowbit("run", model, "-p", "a", *ONE_TOKEN).stdout == HOSTILE + "\n"


def test_json_is_exact_and_harmless_wherever_it_goes(lowbit, model):
    arguments = ("run", model, "-p", "a", "--json", *ONE_TOKEN)
    piped = lowbit(*arguments).stdout
    assert json.loads(piped)["text"] == HOSTILE and not CONTROL.search(piped)
    assert json.loads(re.search(r"\{.*\}", on_terminal(lowbit, *arguments))[0])["text"] == HOSTILE


def test_the_text_of_a_template(lowbit, model, tmp_path):
    edit_json(model / "tokenizer_config.json", chat_template=HOSTILE.replace("\r", ""))
    (messages := tmp_path / "messages.json").write_text('[{"role": "user", "content": "a"}]')
    assert r"\u202e" in on_terminal(lowbit, "run", model, "-p", "a", "--show-prompt")
    assert r"\u202e" in on_terminal(lowbit, "tokenize", model, "--messages", messages, "--json")


@pytest.mark.parametrize("template", [f"{{{{ raise_exception('{HOSTILE}') }}}}", f"{{% include {HOSTILE} %}}"])
def test_the_error_of_a_template(lowbit, model, template):
    edit_json(model / "tokenizer_config.json", chat_template=template)
    assert re.search("error: .*template", on_terminal(lowbit, "run", model, "-p", "a"))
    assert re.search("error: .*template", on_terminal(lowbit, "chat", model))


@pytest.mark.parametrize("place", ["tensor", "model_type", "hidden_act"])
@pytest.mark.parametrize("command", ["run -p a", "inspect", "bench", "pack -o OUT", "quantize --weights q4_0 -o OUT"])
def test_a_refusal_that_quotes_the_model(lowbit, tmp_path, place, command):
    case = CASE if place == "tensor" else CASE.changed(**{place: HOSTILE})
    extra = {HOSTILE: np.ones(4, np.float32)} if place == "tensor" else {}
    folder = tiny_models.write_folder(tmp_path / "model", case, tiny_models.weights(CASE) | extra)
    name, *flags = (tmp_path / "out.lowbit" if word == "OUT" else word for word in command.split())
    assert re.search("error: .*title", on_terminal(lowbit, name, folder, *flags))


def test_the_name_of_a_file(lowbit, model, tmp_path):
    assert SHOWN in on_terminal(lowbit, "pack", model, "-o", tmp_path / f"{HOSTILE}.lowbit")
    assert SHOWN in on_terminal(lowbit, "inspect", tmp_path / f"{HOSTILE}.gguf")


def test_a_cell_cannot_forge_a_row_even_in_a_pipe(lowbit, tmp_path):
    (tmp_path / f"a--b\n{HOSTILE}--q8_0-avx2-0000000000000000.lowbit").touch()
    table = lowbit("cache", "list", env={"LOWBIT_CACHE": tmp_path}).stdout
    assert len(table.splitlines()) == 3 and SHOWN in table


def test_the_words_of_a_hub(lowbit, tmp_path):
    with contextlib.closing(MockHub()) as hub:
        hub.scripts["revision/main"] = lambda handler: handler.answer(200, body=HOSTILE.encode())
        variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "", "no_proxy": "*"}
        assert re.search("error: .*title", on_terminal(lowbit, "pull", REPO, env=variables))
