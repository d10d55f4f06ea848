"""For shape_model.py: the GGUF keys and tensors of published models whose layers are not Llama's."""

from collections.abc import Callable
from dataclasses import dataclass, field

Dims = tuple[int, ...]
Tensors = dict[str, Dims]
Keys = dict[str, int | float | list[int] | list[bool]]


@dataclass(frozen=True)
class FamilyShape:
    arch: str
    layers: int
    width: int
    vocab: int
    keys: Keys
    # A layer's tensors, by their names without "blk.N.", and without ".weight" unless they have another ending.
    layer: Callable[[int], Tensors]
    tied: bool = True
    outside_layers: Tensors = field(default_factory=dict)


def ffn(width: int, hidden: int, ending: str = "", experts: Dims = ()) -> Tensors:
    shapes = {"gate": (hidden, width), "up": (hidden, width), "down": (width, hidden)}
    return {f"ffn_{name}{ending}": (*experts, *dims) for name, dims in shapes.items()}


def attention(width: int, heads: int, kv_heads: int, size: int) -> Tensors:
    inputs = {"attn_q": (heads * size, width), "attn_k": (kv_heads * size, width), "attn_v": (kv_heads * size, width)}
    return {**inputs, "attn_output": (width, heads * size)}


def norms(size: int, *names: str) -> Tensors:
    return dict.fromkeys(names, (size,))


def heads_of(heads: int, kv_heads: int | list[int], size: int, rope_base: float) -> Keys:
    keys: Keys = {"attention.head_count": heads, "attention.head_count_kv": kv_heads, "rope.freq_base": rope_base}
    return keys | {"attention.key_length": size, "attention.value_length": size, "rope.dimension_count": size}


def qwen35(layers: int, heads: int, value_heads: int, experts: int) -> FamilyShape:
    width, values = 2048, value_heads * 128
    channels = 2 * 16 * 128 + values

    def layer(index: int) -> Tensors:
        tensors = norms(width, "attn_norm", "post_attention_norm")
        if index % 4 == 3:
            tensors |= attention(width, heads, 2, 256) | {"attn_q": (2 * heads * 256, width)}
            tensors |= norms(256, "attn_q_norm", "attn_k_norm")
        else:
            tensors |= {"attn_qkv": (channels, width), "attn_gate": (values, width), "ssm_out": (width, values)}
            tensors |= {"ssm_beta": (value_heads, width), "ssm_alpha": (value_heads, width), "ssm_norm": (128,)}
            tensors |= {"ssm_conv1d": (channels, 4), "ssm_a": (value_heads,), "ssm_dt.bias": (value_heads,)}
        if not experts:
            return tensors | ffn(width, 6144)
        tensors |= {"ffn_gate_inp": (experts, width), "ffn_gate_inp_shexp": (width,)}
        return tensors | ffn(width, 512, "_exps", (experts,)) | ffn(width, 512, "_shexp")

    keys = heads_of(heads, 2, 256, 1e7)
    keys |= {"rope.dimension_count": 64, "rope.dimension_sections": [11, 11, 10, 0]}
    keys |= {"ssm.conv_kernel": 4, "ssm.state_size": 128, "ssm.group_count": 16, "ssm.time_step_rank": value_heads}
    keys |= {"ssm.inner_size": values, "full_attention_interval": 4}
    if not experts:
        keys["feed_forward_length"] = 6144
        return FamilyShape("qwen35", layers, width, 248320, keys, layer)
    keys |= {"expert_count": experts, "expert_used_count": 8, "expert_feed_forward_length": 512}
    keys |= {"expert_shared_feed_forward_length": 512}
    return FamilyShape("qwen35moe", layers, width, 248320, keys, layer, tied=False)


def lfm2() -> FamilyShape:
    width, attending = 2048, (2, 5, 8, 10, 12, 14)

    def layer(index: int) -> Tensors:
        tensors = norms(width, "attn_norm", "ffn_norm") | ffn(width, 8192)
        if index in attending:
            return tensors | attention(width, 32, 8, 64) | norms(64, "attn_q_norm", "attn_k_norm")
        shapes = {"conv": (width, 3), "in_proj": (3 * width, width), "out_proj": (width, width)}
        return tensors | {f"shortconv.{name}": dims for name, dims in shapes.items()}

    keys = heads_of(32, [8 * (index in attending) for index in range(16)], 64, 1e6)
    keys |= {"feed_forward_length": 8192, "shortconv.l_cache": 3}
    return FamilyShape("lfm2", 16, width, 65536, keys, layer, outside_layers=norms(width, "token_embd_norm"))


def gemma4() -> FamilyShape:
    width, layers, vocab = 1536, 35, 262144
    is_local = [index % 5 != 4 for index in range(layers)]
    hidden = [6144] * 15 + [12288] * 20

    def layer(index: int) -> Tensors:
        size = 256 if is_local[index] else 512
        tensors = attention(width, 8, 1, size) | norms(size, "attn_q_norm", "attn_k_norm") | ffn(width, hidden[index])
        tensors |= norms(width, "attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm", "post_norm")
        tensors |= {"inp_gate": (256, width), "proj": (width, 256), "layer_output_scale": (1,)}
        unused = ("attn_k", "attn_v", "attn_k_norm") if index >= 15 else ()
        return {name: dims for name, dims in tensors.items() if name not in unused}

    keys = heads_of(8, 1, 512, 1e6)
    keys |= {"feed_forward_length": hidden, "embedding_length_per_layer_input": 256}
    keys |= {"attention.key_length_swa": 256, "attention.value_length_swa": 256, "rope.dimension_count_swa": 256}
    keys |= {"attention.sliding_window": 512, "attention.sliding_window_pattern": is_local, "rope.freq_base_swa": 1e4}
    keys |= {"attention.shared_kv_layers": 20, "final_logit_softcapping": 30.0}
    outside: Tensors = {"per_layer_token_embd": (vocab, 256 * layers), "per_layer_model_proj": (256 * layers, width)}
    outside |= norms(256, "per_layer_proj_norm", "rope_freqs")
    return FamilyShape("gemma4", layers, width, vocab, keys, layer, outside_layers=outside)


def gpt_oss(layers: int) -> FamilyShape:
    width = 2880

    def layer(_index: int) -> Tensors:
        tensors = attention(width, 64, 8, 64) | ffn(width, width, "_exps", (32,)) | {"ffn_gate_inp": (32, width)}
        tensors |= {f"{name}.bias": dims[:-1] for name, dims in tensors.items()}
        return tensors | norms(width, "attn_norm", "post_attention_norm") | {"attn_sinks": (64,)}

    keys = heads_of(64, 8, 64, 1.5e5) | {"attention.sliding_window": 128, "feed_forward_length": width}
    keys |= {"expert_count": 32, "expert_used_count": 4, "expert_feed_forward_length": width}
    return FamilyShape("gpt-oss", layers, width, 201088, keys, layer, tied=False)


FAMILY_SHAPES = {
    "qwen3.5-2b": qwen35(24, 8, 16, 0),
    "qwen3.6-35b-a3b-4-layers": qwen35(4, 16, 32, 256),
    "lfm2.5-1.2b": lfm2(),
    "gemma-4-e2b": gemma4(),
    "gpt-oss-20b-4-layers": gpt_oss(4),
}
