"""Logits of the tiny cases in `transformers`: live, and a recorded sample for where there is no torch.

After a change to the cases, record them again from the folder tests/:

    ../build/reference/bin/python -m support.recorded_logits
"""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from support import tiny_models as tiny
from support.tiny_cases import CASES

FILE = Path(__file__).resolve().parent.parent / "data/transformers_logits.npz"


def sample(logits):
    """Six logits of every position, in columns that move on from one position to the next."""
    positions, vocabulary = logits.shape
    return np.take_along_axis(logits, np.arange(positions * 6).reshape(positions, 6) * 43 % vocabulary, axis=1)


def recorded(name):
    with np.load(FILE) as file:
        return file[name]


def load_in_transformers(case, folder, tensors=None):
    import torch
    from transformers import AutoModelForCausalLM

    if case.config["model_type"] == "PanguEmbedded":
        # transformers lacks it. tests/full holds it to llama.cpp too.
        as_llama = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "attention_bias": True}
        case = replace(case, config=case.config | as_llama)
    model, report = AutoModelForCausalLM.from_pretrained(
        tiny.write_folder(folder, case, tensors),
        dtype=torch.float32,
        attn_implementation="eager",
        use_kernels=False,
        output_loading_info=True,
    )
    unmatched = [*report["missing_keys"], *report["unexpected_keys"]]
    assert all(re.search(r"vision_tower|multi_modal_projector|visual\.|mtp\.", name) for name in unmatched), unmatched
    # Parts of a packed BitNet keep the checkpoint's type, whatever `dtype` says, and its own `float` refuses.
    return torch.nn.Module.float(model).eval()


def live(model, length=tiny.LENGTH):
    import torch

    ids = tiny.tokenizer().encode(tiny.TEXT).ids[:length]
    with torch.inference_mode():
        return model(torch.tensor([ids])).logits[0, :-1].numpy()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        models = ((name, load_in_transformers(case, Path(scratch) / name)) for name, case in CASES.items())
        np.savez(FILE, **{name: sample(live(model)) for name, model in models})
