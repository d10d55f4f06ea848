"""HiF4 weights and activations on a published model, against the kind of simulation that papers run in PyTorch.

The simulation rounds with tests/support/number_formats.py and multiplies in f32, so it shares no code with the program.
"""

import numpy as np
import torch
from support.number_formats import FORMATS
from test_published_models import folder_of, text  # noqa: F401
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

WINDOW, WINDOWS = 512, 4


def log_probabilities(model, windows):
    with torch.inference_mode():
        return torch.cat([model(window[None]).logits[0, :-1].log_softmax(-1) for window in windows])


def round_projections(model, name):
    def rounded(tensor):
        return torch.from_numpy(FORMATS[name](tensor.detach().numpy()))

    for module in model.model.layers.modules():
        if isinstance(module, torch.nn.Linear):
            module.weight.data = rounded(module.weight)
            module.register_forward_pre_hook(lambda _, inputs: rounded(inputs[0]))


def test_hif4_w4a4(lowbit, text, tmp_path):  # noqa: F811
    folder = folder_of("360M")
    options = ("--weights", "hif4", "--activations", "hif4", "--head", "keep", "--kv", "f32")
    lowbit("eval", folder, "--text", text, "--chunks", WINDOWS, *options, "--save-logits", tmp_path / "logits.npy")
    ours = torch.from_numpy(np.load(tmp_path / "logits.npy")).log_softmax(-1)

    with open(text, encoding="utf-8") as file:
        ids = Tokenizer.from_file(f"{folder}/tokenizer.json").encode(file.read()).ids
    windows = torch.tensor(ids[: WINDOWS * WINDOW]).reshape(WINDOWS, WINDOW)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    exact = log_probabilities(model, windows)
    round_projections(model, "hif4")
    simulated = log_probabilities(model, windows)

    def loss(predicted):
        return -predicted.gather(1, windows[:, 1:].reshape(-1, 1))[:, 0].double()

    def kl(predicted):
        return (exact.exp() * (exact - predicted)).sum(-1).double()

    # One last bit of difference sends an activation across a tie, and from there the two runs round apart. So they
    # are two draws of the same noise, and their means must agree within four standard errors, over blocks of 73 tokens.
    for measure in (loss, kl):
        gaps = (measure(ours) - measure(simulated)).reshape(-1, 73).mean(1)
        allowed = 4 * gaps.std() / len(gaps) ** 0.5
        print(
            f"{measure.__name__}: {measure(ours).mean():.4f}, simulated {measure(simulated).mean():.4f} ± {allowed:.4f}"
        )
        assert abs(gaps.mean()) < allowed < (measure(simulated) - measure(exact)).mean() / 2
