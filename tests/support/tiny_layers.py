"""The tensors of the families whose layers are not Llama's, by their names in published folders."""


def matrices(prefix, **shapes):
    return {f"{prefix}{name}.weight": shape for name, shape in shapes.items()}


def norms(size, *names):
    return {f"{name}.weight": (size,) for name in names}


def ffn(prefix, width, hidden, names=("gate_proj", "up_proj", "down_proj")):
    return matrices(prefix, **dict(zip(names, [(hidden, width), (hidden, width), (width, hidden)], strict=True)))


def attention(settings, head, kv_heads=None, queries_per_head=1, output="o_proj"):
    width, q = settings["hidden_size"], settings["num_attention_heads"] * head
    kv = (kv_heads or settings["num_key_value_heads"]) * head
    inputs = {"q_proj": (q * queries_per_head, width), "k_proj": (kv, width), "v_proj": (kv, width)}
    return matrices("self_attn.", **inputs, **{output: (width, q)})


def stacked_experts(prefix, count, width, hidden):
    return {f"{prefix}gate_up_proj": (count, 2 * hidden, width), f"{prefix}down_proj": (count, width, hidden)}


def qwen35(settings, layer):
    width, head = settings["hidden_size"], settings["head_dim"]
    shapes = norms(width, "input_layernorm", "post_attention_layernorm")
    if settings["layer_types"][layer] == "full_attention":
        shapes |= attention(settings, head, queries_per_head=2) | norms(head, "self_attn.q_norm", "self_attn.k_norm")
    else:
        heads, size = settings["linear_num_value_heads"], settings["linear_value_head_dim"]
        channels = 2 * settings["linear_num_key_heads"] * settings["linear_key_head_dim"] + heads * size
        inputs = {"qkv": channels, "z": heads * size, "b": heads, "a": heads}
        shapes |= matrices("linear_attn.in_proj_", **{name: (rows, width) for name, rows in inputs.items()})
        taps = (channels, 1, settings["linear_conv_kernel_dim"])
        shapes |= matrices("linear_attn.", conv1d=taps, norm=(size,), out_proj=(width, heads * size))
        shapes |= {"linear_attn.A_log": (heads,), "linear_attn.dt_bias": (heads,)}
    if "num_experts" not in settings:
        return shapes | ffn("mlp.", width, settings["intermediate_size"])
    shapes |= matrices("mlp.", gate=(settings["num_experts"], width), shared_expert_gate=(1, width))
    shapes |= ffn("mlp.shared_expert.", width, settings["shared_expert_intermediate_size"])
    return shapes | stacked_experts("mlp.experts.", settings["num_experts"], width, settings["moe_intermediate_size"])


def short_conv(settings):
    width = settings["hidden_size"]
    taps = (width, 1, settings["conv_L_cache"])
    shapes = matrices("conv.", in_proj=(3 * width, width), conv=taps, out_proj=(width, width))
    if settings.get("conv_bias"):
        shapes |= {"conv.in_proj.bias": (3 * width,), "conv.conv.bias": (width,), "conv.out_proj.bias": (width,)}
    return shapes


def lfm2(settings, layer):
    width = settings["hidden_size"]
    head = width // settings["num_attention_heads"]
    shapes = norms(width, "operator_norm", "ffn_norm")
    if settings["layer_types"][layer] == "full_attention":
        shapes |= attention(settings, head, output="out_proj")
        shapes |= norms(head, "self_attn.q_layernorm", "self_attn.k_layernorm")
    else:
        shapes |= short_conv(settings)
    names = ("w1", "w3", "w2")
    if layer < settings.get("num_dense_layers", settings["num_hidden_layers"]):
        return shapes | ffn("feed_forward.", width, settings.get("ffn_width", settings["intermediate_size"]), names)
    count = settings["num_experts"]
    for index in range(count):
        shapes |= ffn(f"feed_forward.experts.{index}.", width, settings["moe_intermediate_size"], names)
    return shapes | {"feed_forward.gate.weight": (count, width), "feed_forward.expert_bias": (count,)}


def lfm3(settings, layer):
    width, head = settings["hidden_size"], settings["head_dim"]
    shapes = norms(width, "operator_norm", "ffn_norm")
    shapes |= ffn("feed_forward.", width, settings["intermediate_size"], ("w1", "w3", "w2"))
    if settings["use_sandwich_norm"]:
        shapes |= norms(width, "post_operator_norm", "post_ffn_norm")
    if settings["layer_types"][layer] == "conv":
        return shapes | short_conv(settings)
    if settings["use_attention_gate"]:
        shapes |= matrices("self_attn.", gate_proj=(settings["num_attention_heads"], width))
    return shapes | attention(settings, head) | norms(head, "self_attn.q_norm", "self_attn.k_norm")


def granite_hybrid(settings, layer):
    width, shared = settings["hidden_size"], settings["shared_intermediate_size"]
    shapes = norms(width, "input_layernorm", "post_attention_layernorm")
    shapes |= matrices("shared_mlp.", input_linear=(2 * shared, width), output_linear=(width, shared))
    if settings["layer_types"][layer] == "attention":
        shapes |= attention(settings, width // settings["num_attention_heads"])
    else:
        heads, inner = settings["mamba_n_heads"], 2 * width
        channels = inner + 2 * settings["mamba_d_state"]
        shapes |= matrices("mamba.", in_proj=(inner + channels + heads, width), out_proj=(width, inner), norm=(inner,))
        shapes |= {"mamba.conv1d.weight": (channels, 1, settings["mamba_d_conv"]), "mamba.conv1d.bias": (channels,)}
        shapes |= {f"mamba.{name}": (heads,) for name in ("A_log", "D", "dt_bias")}
    if count := settings["num_local_experts"]:
        hidden = settings["intermediate_size"]
        experts = {"input_linear": (count, 2 * hidden, width), "output_linear": (count, width, hidden)}
        shapes |= matrices("block_sparse_moe.", **experts, **{"router.layer": (count, width)})
    return shapes


def gemma4(settings, layer):
    """Like published folders, it has keys and values in the layers that share a cache too."""
    width, is_global = settings["hidden_size"], settings["layer_types"][layer] == "full_attention"
    head = settings["global_head_dim" if is_global else "head_dim"]
    has_keys_as_values = is_global and settings.get("attention_k_eq_v")
    shapes = attention(settings, head, settings["num_global_key_value_heads"] if has_keys_as_values else None)
    if has_keys_as_values:
        del shapes["self_attn.v_proj.weight"]
    shapes |= norms(head, "self_attn.q_norm", "self_attn.k_norm") | {"layer_scalar": (1,)}
    shapes |= norms(width, "input_layernorm", "post_attention_layernorm")
    shapes |= norms(width, "pre_feedforward_layernorm", "post_feedforward_layernorm")
    shares_cache = layer >= settings["num_hidden_layers"] - settings["num_kv_shared_layers"]
    is_wide = shares_cache and settings["use_double_wide_mlp"]
    shapes |= ffn("mlp.", width, settings["intermediate_size"] * (2 if is_wide else 1))
    if size := settings["hidden_size_per_layer_input"]:
        shapes |= matrices("per_layer_", input_gate=(size, width), projection=(width, size))
        shapes |= norms(width, "post_per_layer_input_norm")
    if settings.get("enable_moe_block"):
        count = settings["num_experts"]
        shapes |= {"router.proj.weight": (count, width), "router.scale": (width,), "router.per_expert_scale": (count,)}
        shapes |= stacked_experts("experts.", count, width, settings["moe_intermediate_size"])
        shapes |= norms(width, "pre_feedforward_layernorm_2", *(f"post_feedforward_layernorm_{n}" for n in (1, 2)))
    return shapes


def gpt_oss(settings, _layer):
    width, count, hidden = settings["hidden_size"], settings["num_local_experts"], settings["intermediate_size"]
    shapes = attention(settings, settings["head_dim"]) | {"mlp.router.weight": (count, width)}
    shapes |= {name.replace(".weight", ".bias"): shape[:1] for name, shape in shapes.items()}
    for name, inputs, outputs in (("gate_up", width, 2 * hidden), ("down", hidden, width)):
        shapes[f"mlp.experts.{name}_proj"] = (count, inputs, outputs)
        shapes[f"mlp.experts.{name}_proj_bias"] = (count, outputs)
    shapes["self_attn.sinks"] = (settings["num_attention_heads"],)
    return shapes | norms(width, "input_layernorm", "post_attention_layernorm")


LAYERS = {
    "qwen3_5_text": qwen35,
    "qwen3_5_moe_text": qwen35,
    "lfm2": lfm2,
    "lfm2_moe": lfm2,
    "lfm3": lfm3,
    "granitemoehybrid": granite_hybrid,
    "gemma4_text": gemma4,
    "gemma4_unified_text": gemma4,
    "gpt_oss": gpt_oss,
}


def outside_layers(settings):
    """The final norm, and Gemma 4's embeddings for each layer."""
    width = settings["hidden_size"]
    shapes = norms(width, "model.embedding_norm" if settings["model_type"].startswith("lfm") else "model.norm")
    if size := settings.get("hidden_size_per_layer_input"):
        columns = size * settings["num_hidden_layers"]
        shapes |= matrices("model.", embed_tokens_per_layer=(settings["vocab_size"], columns))
        shapes |= matrices("model.per_layer_", model_projection=(columns, width), projection_norm=(size,))
    return shapes
