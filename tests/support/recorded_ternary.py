"""Logits of the tiny ternary cases in `transformers`: live, and a recorded sample for where there is no torch.

After a change to the cases, record them again from the folder tests/:

    ../build/reference/bin/python -m support.recorded_ternary
"""

import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from support import tiny_ternary as ternary
from support.recorded_logits import live, load_in_transformers, sample

FILE = Path(__file__).resolve().parent.parent / "data/ternary_logits.npz"

# BitNet's layers ask for torch.compile, which would take minutes.
os.environ["TORCHDYNAMO_DISABLE"] = "1"


def recorded(name):
    with np.load(FILE) as file:
        return file[name]


def rounded_and_unrounded(model, length=ternary.LENGTH):
    """The logits as they are, and with the rounding of activations to int8 taken out of both kinds of layer."""
    from transformers.integrations.bitnet import ActQuant, BitLinear

    rounded = live(model, length)
    with (
        mock.patch.object(ActQuant, "apply", lambda activations: activations),
        mock.patch.object(BitLinear, "activation_quant", lambda _, activations: (activations, 1.0)),
    ):
        return np.stack([rounded, live(model, length)])


def live_case(case, folder, length=ternary.LENGTH):
    return rounded_and_unrounded(load_in_transformers(case, folder, ternary.folder_weights(case)), length)


def live_bonsai(type_name, folder):
    return live(load_in_transformers(ternary.BONSAI, folder, ternary.bonsai_weights(type_name)[0]), ternary.LENGTH)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        pairs = {name: [*map(sample, live_case(case, root / name))] for name, case in ternary.CASES.items()}
        np.savez(FILE, **pairs, **{name: sample(live_bonsai(name, root / name)) for name in ternary.BONSAI_TYPES})
