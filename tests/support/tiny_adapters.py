"""Seeded LoRA adapters for the tiny cases, as PEFT saves them, and the same models with an adapter merged in."""

import json
import math

from support import tiny_models as tiny

RANK = 4


def factors(case, seed="", targets=("proj", "proj_qkv", "proj_z", "proj_a")):
    """A and B for each of the layers' matrices whose name ends in one of `targets`."""
    shapes = {name.removesuffix(".weight"): values.shape for name, values in tiny.weights(case).items()}
    return {
        name: tuple(
            tiny.seeded_tensor(f"{seed}{name} {part}", part, case) / 4 for part in ((RANK, shape[1]), (shape[0], RANK))
        )
        for name, shape in shapes.items()
        if len(shape) == 2 and name.endswith(targets) and "experts" not in name
    }


def write_adapter(folder, pairs, **settings):
    folder.mkdir()
    targets = sorted({name.rsplit(".", 1)[-1] for name in pairs})
    config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": RANK, "lora_alpha": 6, "target_modules": targets}
    (folder / "adapter_config.json").write_text(json.dumps(config | settings))
    tensors = {
        f"base_model.model.{name}.lora_{letter}.weight": values
        for name, pair in pairs.items()
        for letter, values in zip("AB", pair, strict=True)
    }
    tiny.write_safetensors(folder / "adapter_model.safetensors", tensors, "F32")
    return folder


def merged(tensors, pairs, scale=1.0, use_rslora=False):
    scale *= 6 / (math.sqrt(RANK) if use_rslora else RANK)
    return tensors | {f"{name}.weight": tensors[f"{name}.weight"] + scale * b @ a for name, (a, b) in pairs.items()}
