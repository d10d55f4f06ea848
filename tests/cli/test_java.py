"""Runs java/test/BindingTest.java on the desktop JVM, with its checks of JNI on."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import tiny_embedders, tiny_models, tiny_towers
from support.scripted_model import write_scripted
from support.tiny_cases import CASES

ROOT = Path(__file__).resolve().parent.parent.parent
QUESTION = 'Say "é" \\ 😀\n</s>'
CALL = ["<think>Hmm.</think>", "Wait.<tool_call>", '{"name": "echo", "arguments": {"text"', ': "😀"}}</tool_call>']
# As BindingTest.options has them.
FLAGS = (
    "--temp 1.3 --top-k 90 --top-p 0.9 --min-p 0.05 --repeat-penalty 1.2 --presence-penalty 0.3 "
    "--frequency-penalty -0.2 --repeat-last-n 20 --seed 7 -n 100 --ignore-eos"
)


def write_emoji_model(folder):
    """Its layers add nothing, and each of an emoji's four bytes predicts the next."""
    tensors = tiny_models.weights(CASES["llama"])
    tensors = {name: np.full_like(values, name.endswith("norm.weight")) for name, values in tensors.items()}
    tokens = tiny_models.tokenizer().encode("😀").ids
    for index, token in enumerate(tokens):
        tensors["model.embed_tokens.weight"][token, index] = 1
        tensors["lm_head.weight"][tokens[(index + 1) % 4], index] = 1
    tiny_models.write_folder(folder, CASES["llama"], tensors)


@pytest.mark.skipif(not shutil.which("javac"), reason="there is no JDK")
def test_the_binding(lowbit, tmp_path):
    build = lowbit.path.parent
    assert (build / "lowbit.jar").is_file(), "run `make java`"

    model = tmp_path / "model.lowbit"
    lowbit("pack", tiny_models.write_folder(tmp_path / "llama", CASES["llama"]), "-o", model, "--weights", "q4_0")
    (tmp_path / "app.apk").write_bytes(b"first" + model.read_bytes() + b"last")
    write_emoji_model(tmp_path / "emoji")
    write_scripted(tmp_path / "caller", CALL)
    picture = shutil.copy(tiny_towers.PICTURES / "wide.png", tmp_path / "picture.png")
    seer = tiny_towers.write_folder(tmp_path / "smolvlm", "smolvlm")
    seen = lowbit.json("run", seer, "--image", picture, "-p", "Hi", "--temp", 0, "-n", 8)["text"]
    (tmp_path / "seen.txt").write_bytes(seen.encode())
    expected = lowbit.json("run", model, "-p", QUESTION, *FLAGS.split()) | {"question": QUESTION}
    for name in "question", "prompt_ids", "ids", "text":
        (tmp_path / f"{name}.txt").write_bytes(str(expected[name]).encode())

    for name in "bert", "bert-reranker":
        results = tiny_embedders.results(
            lowbit, tiny_embedders.write_folder(tmp_path / name, name), name, texts=["a", "b c"]
        )
        (tmp_path / f"{name}.txt").write_text(str(results[-1:].ravel().view(np.int32).tolist()))

    options = ["-Xcheck:jni", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", f"-Djava.library.path={build}"]
    options += ["--add-opens=java.base/java.io=ALL-UNNAMED", "-XX:+AllowUserSignalHandlers"]
    command = ["java", *options, "-cp", build / "lowbit.jar", ROOT / "java/test/BindingTest.java", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=tmp_path)
    # The checks of JNI warn on standard output.
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stdout + done.stderr
    assert (tmp_path / "😀.state").is_file()
