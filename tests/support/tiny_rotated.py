"""Tiny checkpoints whose matrices are stored in a Hadamard basis, as Ternary Bonsai 2's are."""

import json
import math
import re
from dataclasses import dataclass

import numpy as np
from support import tiny_gguf
from support import tiny_models as tiny
from support.tiny_cases import CASES, Case, qwen35

EMBEDDING = "model.embed_tokens.weight"
# The matrices that llama.cpp can rotate: all but the routers and DeltaNet's two small ones.
ROTATED = re.compile(r"(embed_tokens|lm_head|_proj|in_proj_qkv|in_proj_z)\.weight$")
TRIT_BLOCK = 128


@dataclass(frozen=True)
class Rotated:
    case: Case
    block: int
    has_signs: bool = True
    is_ternary: bool = False

    def signs(self, width):
        return (tiny.seeded_bytes(f"signs {width}", width) & self.has_signs).astype(int) * -2 + 1

    def stored_weights(self):
        """Ternary ones have a scale for each 128 weights."""
        tensors = tiny.weights(self.case)
        for name in filter(ROTATED.search, tensors if self.is_ternary else ()):
            size, shape = tensors[name].size, tensors[name].shape
            trits = (tiny.seeded_bytes(name, size) % 3).astype(np.float32).reshape(-1, TRIT_BLOCK) - 1
            scales = (tiny.seeded_bytes(f"{name} scales", len(trits)).astype(np.float32) + 128) / 4096
            tensors[name] = (trits * scales[:, None]).reshape(shape)
        return tensors

    def plain_weights(self):
        """Those of the same model without a rotation. A stored row is H (signs * row), and H is its own inverse."""
        hadamard = np.ones((1, 1))
        while len(hadamard) < self.block:
            hadamard = np.kron([[1, 1], [1, -1]], hadamard)
        tensors = self.stored_weights()
        for name in filter(ROTATED.search, tensors):
            rows = (tensors[name].reshape(-1, self.block) @ hadamard).reshape(tensors[name].shape)
            tensors[name] = (rows * self.signs(rows.shape[-1]) / math.sqrt(self.block)).astype(np.float32)
        return tensors

    def manifest(self):
        widths = {name: values.shape[-1] for name, values in tiny.weights(self.case).items() if ROTATED.search(name)}
        is_tied = self.case.settings["tie_word_embeddings"]
        transform = {"name": "normalized-signed-sylvester-walsh-hadamard", "block_size": self.block}
        roles = {name: "inverse-after-lookup" if name == EMBEDDING else "fold-before-matmul" for name in widths}
        return {
            "schema_version": 3 if is_tied else 2,
            "kind": "hadamard-weight-fold",
            "status": "requires-matching-runtime",
            "tied_output": is_tied,
            "transform": transform | {"sign_mode": "explicit" if self.has_signs else "identity"},
            "signs": {str(width): self.signs(width).tolist() for width in widths.values()},
            "tensors": [{"name": name, "axis": -1, "role": role} for name, role in roles.items()],
        }

    def write_folder(self, folder, manifest=None):
        tiny.write_folder(folder, self.case, self.stored_weights())
        (folder / "hadamard_packing.json").write_text(json.dumps(manifest or self.manifest()))
        return folder

    def write_plain_folder(self, folder):
        return tiny.write_folder(folder, self.case, self.plain_weights())

    def write_gguf(self, path, **changes):
        """For a case of support.tiny_gguf. `changes` replace keys of "prism.hadamard.", and None leaves one out."""
        stored = self.stored_weights()
        rotated = tiny_gguf.weights(self.case, {name: stored[name] for name in filter(ROTATED.search, stored)})
        widths = sorted({values.shape[-1] for values in rotated.values()})
        is_tied = self.case.settings["tie_word_embeddings"]
        keys = {
            "version": 2 if is_tied else 1,
            "tied_output": is_tied,
            "block_size": self.block,
            "transform": "normalized-sylvester-walsh-hadamard",
            "axis": "input-last-dimension",
            "sign_mode": "explicit" if self.has_signs else "identity",
            "sign_widths": widths,
            "sign_values": [sign for width in widths for sign in self.signs(width).tolist()],
            "weight_names": [name for name in rotated if name != "token_embd.weight"],
            "inverse_weight_names": ["token_embd.weight"],
        }

        def add_keys(out):
            adders = {bool: out.add_bool, int: out.add_uint32, str: out.add_string, list: out.add_array}
            for key, value in (keys | changes).items():
                if value is not None:
                    adders[type(value)](f"prism.hadamard.{key}", value)

        return tiny_gguf.write_gguf(path, self.case, tiny_gguf.weights(self.case, stored), edit=add_keys)


# With two key heads of three value heads each, GGUF's order of the value heads is not its own inverse.
BONSAI2_SIZES = {"linear_num_value_heads": 6, "linear_key_head_dim": 64, "linear_value_head_dim": 64}
# Each row has several blocks. The FFN is as wide as the value heads, and shares their signs but not their order.
BONSAI2_SIZES |= {"hidden_size": 256, "intermediate_size": 384, "num_attention_heads": 8}
ROTATED_CASES = {
    "bonsai2": Rotated(Case(qwen35(rms_norm_eps=1e-6, **BONSAI2_SIZES)), 128, is_ternary=True),
    "tied": Rotated(CASES["llama"].changed(tie_word_embeddings=True), 32),
    "experts": Rotated(CASES["qwen3-moe"], 16),
    "unsigned": Rotated(CASES["llama-biases"], 8, has_signs=False),
}
