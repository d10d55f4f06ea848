"""Tiny Qwen3.5 checkpoints with a prediction layer, and that layer's logits in lowbit and in llama.cpp.

After a change to the checkpoints, record llama.cpp's logits again from the folder tests/:

    ../build/reference/bin/python -m support.tiny_prediction ../build/llama.cpp
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from support import convert_with_llama_cpp
from support import tiny_models as tiny
from support.recorded_logits import sample
from support.tiny_cases import CASES
from support.tiny_layers import matrices, norms, qwen35

FILE = Path(__file__).resolve().parent.parent / "data/prediction_logits.npz"
# llama.cpp takes the norms' epsilon for the length of DeltaNet's keys too. In published models the two are equal.
PREDICTING = {
    name: replace(CASES[name].changed(rms_norm_eps=1e-6, mtp_num_hidden_layers=1), dtype="F32")
    for name in ("qwen35", "qwen35-moe")
}
# The text goes into a second chunk of the layer's KV cache.
TOKENS = tiny.tokenizer().encode(tiny.TEXT).ids[:80]
PROMPT_LENGTH = 40


def layer_weights(case):
    settings, width = case.settings, case.settings["hidden_size"]
    blocks = qwen35(settings | {"layer_types": ["full_attention"]}, 0)
    shapes = {f"mtp.layers.0.{name}": shape for name, shape in blocks.items()}
    shapes |= matrices("mtp.", fc=(width, 2 * width))
    tensors = {name: tiny.seeded_tensor(name, shape, case) for name, shape in shapes.items()}
    outer = norms(width, "mtp.norm", "mtp.pre_fc_norm_embedding", "mtp.pre_fc_norm_hidden")
    return tensors | {name: tiny.seeded_tensor(f"{name}.norm.weight", shape, case) for name, shape in outer.items()}


def weights(case):
    return tiny.weights(case) | layer_weights(case)


def with_experts_apart(tensors):
    """Published folders have a tensor for each of the prediction layer's experts."""
    prefix = "mtp.layers.0.mlp.experts"
    result = {name: values for name, values in tensors.items() if not name.startswith(prefix)}
    for index, down in enumerate(tensors.get(f"{prefix}.down_proj", ())):
        gate, up = np.split(tensors[f"{prefix}.gate_up_proj"][index], 2)
        result |= matrices(f"{prefix}.{index}.", gate_proj=gate, up_proj=up, down_proj=down)
    return result


def counting_weights(case):
    """A model that follows token t with t + 1, and a layer that predicts it from the hidden state alone.

    Each token's embedding is the one before, turned by one rotation. The blocks add little to the residual, the head
    looks for the embedding of the token before, and the layer's projection applies the rotation to the hidden state.
    """
    vocabulary, width = case.settings["vocab_size"], case.settings["hidden_size"]
    tensors = weights(case)
    for name, values in tensors.items():
        if "norm" in name and "linear_attn" not in name:
            tensors[name] = np.zeros_like(values)
        elif any(part in name for part in ("o_proj", "out_proj", "down_proj")):
            tensors[name] = values / 32
    angles = 2 * np.pi / vocabulary * np.random.default_rng(0).choice(np.arange(1, vocabulary // 2), width // 2, False)
    phases = np.outer(np.arange(vocabulary), angles)
    embeddings = np.hstack([np.cos(phases), np.sin(phases)])
    cos, sin = np.diag(np.cos(angles)), np.diag(np.sin(angles))
    return tensors | {
        "model.embed_tokens.weight": embeddings,
        "lm_head.weight": np.roll(embeddings, 1, axis=0) / 4,
        "mtp.fc.weight": np.hstack([np.zeros((width, width)), np.block([[cos, -sin], [sin, cos]])]),
    }


def write_folder(folder, name, tensors=None):
    case = PREDICTING[name]
    return tiny.write_folder(folder, case, with_experts_apart(weights(case)) if tensors is None else tensors)


def logits_from(program, model, tokens=TOKENS, prompt_length=PROMPT_LENGTH):
    """[2 * (tokens after the prompt - 1), vocabulary]. tests/programs/prediction_logits.cpp describes the rows."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "logits"
        done = subprocess.run([program, model, path, *map(str, [prompt_length, *tokens])], capture_output=True)
        assert done.returncode == 0, done.stderr[-2000:]
        return np.fromfile(path, "<f4").reshape(2 * (len(tokens) - prompt_length - 1), -1)


def logits(lowbit, model, *text):
    program = lowbit.path.parent / "tests/prediction_logits"
    assert program.is_file(), f"{program} is not built: run `make test`"
    return logits_from(program, model, *text)


def recorded(name):
    with np.load(FILE) as file:
        return file[name]


def build_llama_cpp_program(source, programs, folder):
    libraries = (programs / "llama-perplexity").resolve().parent
    program = folder / "llama_cpp_prediction"
    options = [f"-I{source}/include", f"-I{source}/ggml/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    code = Path(__file__).with_name("llama_cpp_prediction.cc")
    subprocess.run(["c++", "-std=c++17", code, *options, "-lllama", "-o", program], check=True)
    return program


def convert(source, folder):
    """The file that llama.cpp's converter makes of each checkpoint, by name."""
    folders = {name: write_folder(folder / name, name) for name in PREDICTING}
    done = subprocess.run(
        [sys.executable, convert_with_llama_cpp.__file__, source, *folders.values()], capture_output=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return {name: path / "model.gguf" for name, path in folders.items()}


def record(llama_cpp):
    with tempfile.TemporaryDirectory() as scratch:
        program = build_llama_cpp_program(llama_cpp / "src", llama_cpp / "build/bin", Path(scratch))
        files = convert(llama_cpp / "src", Path(scratch))
        np.savez(FILE, **{name: sample(logits_from(program, file)) for name, file in files.items()})


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
