"""Tiny checkpoints of every family. Each case's config.json is written as it stands here."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Case:
    config: dict
    dtype: str = "F32"
    shards: int = 1
    # What the family's config class assumes, where the tensors' shapes depend on it.
    assumed: dict = field(default_factory=dict)
    # What a multimodal checkpoint has in place of the tensors' leading "model.".
    prefix: str = "model."
    # False if the answer depends on a setting that GGUF does not record.
    fits_gguf: bool = True

    @property
    def settings(self):
        return self.assumed | self.config | self.config.get("text_config", {})

    def changed(self, **changes):
        return replace(self, config=self.config | changes)


def family(model_type, name, **settings):
    return {
        "model_type": model_type,
        "architectures": [f"{name}ForCausalLM"],
        "vocab_size": 272,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "rms_norm_eps": 1e-3,
        "tie_word_embeddings": False,
        "bos_token_id": 257,
        "eos_token_id": 258,
        "pad_token_id": None,
    } | settings


def llama(**settings):
    return family("llama", "Llama", **settings)


def qwen2(**settings):
    return family("qwen2", "Qwen2", rope_theta=1e6, sliding_window=40, max_window_layers=1, **settings)


def phi3(**settings):
    return family("phi3", "Phi3", **settings)


def granite(model_type="granite", name="Granite", **settings):
    factors = {"embedding_multiplier": 6.0, "attention_multiplier": 0.2, "residual_multiplier": 0.4}
    return family(model_type, name, rope_theta=1e4, logits_scaling=1.5, **factors | settings)


def granite_moe(**settings):
    experts = {"num_local_experts": 6, "num_experts_per_tok": 3, "intermediate_size": 32}
    return granite("granitemoe", "GraniteMoe", tie_word_embeddings=True, **experts | settings)


def qwen3_moe(**settings):
    experts = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "norm_topk_prob": True}
    return family("qwen3_moe", "Qwen3Moe", head_dim=32, rope_theta=1e6, **experts | settings)


def long_rope(pairs, **settings):
    short, long = ([1 + step * pair for pair in range(pairs)] for step in (0.125, 1.5))
    return {"short_factor": short, "long_factor": long} | settings


def gemma3(**settings):
    """Seven layers, because GGUF takes every sixth to be global."""
    common = {"num_hidden_layers": 7, "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 48}
    common |= {"query_pre_attn_scalar": 48, "sliding_window": 40, "tie_word_embeddings": True}
    return family("gemma3_text", "Gemma3", **common | settings)


def multimodal_gemma3(prefix):
    """As published, the text's settings leave out all that equals the defaults."""
    text = {"model_type": "gemma3_text", "vocab_size": 272, "hidden_size": 32, "intermediate_size": 64}
    text |= {"num_hidden_layers": 6, "sliding_window": 70, "rope_scaling": {"rope_type": "linear", "factor": 8.0}}
    vision = {"model_type": "siglip_vision_model", "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 2, "image_size": 8, "patch_size": 4, "vision_use_head": False}
    config = {"model_type": "gemma3", "architectures": ["Gemma3ForConditionalGeneration"], "mm_tokens_per_image": 4}
    assumed = {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "tie_word_embeddings": True}
    assumed |= {"rms_norm_eps": 1e-6, "max_position_embeddings": 131072, "rope_theta": 1e6}
    return Case(config | {"text_config": text, "vision_config": vision}, "BF16", assumed=assumed, prefix=prefix)


def qwen35(model_type="qwen3_5_text", name="Qwen3_5", **settings):
    """Two value heads share each key head, so that their order matters."""
    rope = {"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.25}
    common = {"rope_parameters": rope | {"mrope_section": [2, 1, 1], "mrope_interleaved": True}, "head_dim": 32}
    common |= {"num_hidden_layers": 3, "layer_types": [RECURRENT, GLOBAL, RECURRENT], "linear_conv_kernel_dim": 4}
    common |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    return family(model_type, name, **common | {"linear_key_head_dim": 32, "linear_value_head_dim": 32} | settings)


def multimodal_qwen35():
    """As published. Its heads are no whole number of any kernel's vectors."""
    text = qwen35(linear_key_head_dim=20, linear_value_head_dim=44, linear_num_value_heads=2, tie_word_embeddings=True)
    del text["architectures"]
    vision = {"model_type": "qwen3_5", "depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    config = {
        "model_type": "qwen3_5",
        "architectures": ["Qwen3_5ForConditionalGeneration"],
        "tie_word_embeddings": True,
    }
    return Case(config | {"text_config": text, "vision_config": vision}, "BF16", prefix="model.language_model.")


def lfm2(model_type="lfm2", name="Lfm2", **settings):
    common = {"num_hidden_layers": 3, "layer_types": ["conv", GLOBAL, "conv"], "conv_L_cache": 3, "norm_eps": 1e-3}
    config = family(model_type, name, **common | {"rope_theta": 1e6, "tie_word_embeddings": True} | settings)
    del config["rms_norm_eps"]
    return config


def lfm3(**settings):
    """Its last layer attends, so that a step drops rows between the gates and their use."""
    full = {"rope_type": "proportional", "partial_rotary_factor": 0.5, "rope_theta": 1e4}
    common = {"rope_parameters": {GLOBAL: full, LOCAL: {"rope_type": "default", "rope_theta": 300.0}}}
    common |= {"num_hidden_layers": 4, "layer_types": ["conv", GLOBAL, "conv", LOCAL], "sliding_window": 40}
    common |= {"head_dim": 32, "conv_L_cache": 7, "use_sandwich_norm": True, "use_attention_gate": True}
    config = lfm2("lfm3", "Lfm3", **common | settings)
    del config["rope_theta"]
    return config


def bare_lfm3():
    """Without gates and the norms after the blocks, with biases, and with the default order of layers."""
    config = lfm3(num_hidden_layers=5, use_sandwich_norm=False, use_attention_gate=False, conv_bias=True)
    del config["layer_types"]
    return Case(config, assumed={"layer_types": ["conv", "conv", GLOBAL, "conv", LOCAL]}, fits_gguf=False)


def granite_hybrid(**settings):
    common = {"num_hidden_layers": 3, "layer_types": ["mamba", "attention", "mamba"], "position_embedding_type": "nope"}
    common |= {"mamba_n_heads": 4, "mamba_d_head": 32, "mamba_d_state": 16, "mamba_d_conv": 4, "mamba_n_groups": 1}
    common |= {"mamba_expand": 2, "shared_intermediate_size": 96, "num_local_experts": 0, "num_experts_per_tok": 0}
    return granite("granitemoehybrid", "GraniteMoeHybrid", tie_word_embeddings=True, **common | settings)


def gemma4(model_type="gemma4_text", **settings):
    full = {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e4}
    common = {"rope_parameters": {GLOBAL: full, LOCAL: {"rope_type": "default", "rope_theta": 300.0}}}
    common |= {"layer_types": [LOCAL, GLOBAL], "sliding_window": 40, "head_dim": 16, "global_head_dim": 32}
    common |= {"hidden_size_per_layer_input": 0, "num_kv_shared_layers": 0, "use_double_wide_mlp": False}
    common |= {"final_logit_softcapping": 4.0, "tie_word_embeddings": True, "use_bidirectional_attention": "vision"}
    return family(model_type, "Gemma4", **common | settings)


def gpt_oss(**settings):
    rope = YARN | {"beta_fast": 32.0, "beta_slow": 1.0, "truncate": False}
    common = {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 32, "head_dim": 32}
    common |= {"sliding_window": 40, "layer_types": [LOCAL, GLOBAL], "rope_theta": 1.5e5, "rope_scaling": rope}
    return family("gpt_oss", "GptOss", **common | settings)


def ministral3():
    """Its queries grow three times within the text of the tests."""
    rope = {"rope_type": "yarn", "rope_theta": 1e6, "factor": 16.0, "original_max_position_embeddings": 64}
    rope |= {"beta_fast": 32.0, "beta_slow": 1.0, "mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.1}
    return family("ministral3", "Ministral3", head_dim=32, rope_parameters=rope)


LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA3 |= {"original_max_position_embeddings": 128}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256}
TUNED_YARN = YARN | {"beta_fast": 8.0, "beta_slow": 2.0, "attention_factor": 1.25, "truncate": False}
GEMMA_ROPES = {
    "full_attention": {"rope_type": "linear", "factor": 4.0, "rope_theta": 5e4},
    "sliding_attention": {"rope_type": "default", "rope_theta": 300.0},
}
LOCAL, GLOBAL, RECURRENT = "sliding_attention", "full_attention", "linear_attention"
EXPERTS = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
KEYS_AS_VALUES = {"attention_k_eq_v": True, "num_global_key_value_heads": 1}

CASES = {
    "llama": Case(llama(rope_theta=5e4)),
    "llama-tied-f16": Case(llama(tie_word_embeddings=True, num_key_value_heads=4), "F16"),
    "llama-sharded-bf16": Case(llama(num_key_value_heads=1), "BF16", shards=3),
    "llama-biases": Case(llama(attention_bias=True, mlp_bias=True)),
    "llama-odd": Case(
        llama(vocab_size=263, hidden_size=72, intermediate_size=101, num_attention_heads=3, num_key_value_heads=1)
    ),
    "llama-wide-heads": Case(llama(head_dim=80, num_attention_heads=8)),
    "llama3": Case(llama(head_dim=32, rope_theta=5e5, rope_scaling=LLAMA3), "BF16"),
    "llama3-new": Case(llama(rope_parameters=LLAMA3 | {"rope_theta": 2e3})),
    "llama-linear": Case(llama(rope_scaling={"type": "linear", "factor": 2.5})),
    "llama-yarn": Case(llama(head_dim=32, rope_scaling=YARN)),
    "llama-yarn-new": Case(llama(head_dim=32, rope_parameters=TUNED_YARN | {"rope_theta": 3e3})),
    "llama-yarn-mscale": Case(llama(rope_scaling=YARN | {"mscale": 2.0, "mscale_all_dim": 0.5}), fits_gguf=False),
    "mistral": Case(family("mistral", "Mistral", rope_theta=1e6, sliding_window=None, head_dim=32)),
    "mistral-window": Case(family("mistral", "Mistral", sliding_window=40), fits_gguf=False),
    "qwen2": Case(qwen2(use_sliding_window=False, tie_word_embeddings=True), "BF16"),
    "qwen2-window": Case(qwen2(use_sliding_window=True), fits_gguf=False),
    "qwen2-window-new": Case(qwen2(use_sliding_window=True, layer_types=[LOCAL, GLOBAL]), fits_gguf=False),
    "qwen2-yarn": Case(qwen2(rope_scaling={"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256})),
    "qwen3": Case(family("qwen3", "Qwen3", head_dim=32, rope_theta=1e6, tie_word_embeddings=True), "BF16"),
    "qwen3-new": Case(family("qwen3", "Qwen3", head_dim=24, rope_parameters=YARN | {"rope_theta": 5e3})),
    "smollm3": Case(family("smollm3", "SmolLM3", num_hidden_layers=5, rope_theta=5e6, tie_word_embeddings=True)),
    "smollm3-listed": Case(
        family("smollm3", "SmolLM3", no_rope_layers=[0, 1], use_sliding_window=True, sliding_window=64),
        fits_gguf=False,
    ),
    "phi3-window": Case(phi3(rope_theta=1e4, sliding_window=63, num_key_value_heads=4), "BF16"),
    "phi3-short": Case(phi3(original_max_position_embeddings=256, rope_scaling=long_rope(8, type="longrope"))),
    "phi3-long": Case(phi3(original_max_position_embeddings=64, rope_scaling=long_rope(8, type="longrope"))),
    "phi3-long-oldest": Case(phi3(original_max_position_embeddings=64, rope_scaling=long_rope(8, type="yarn"))),
    "phi4-mini": Case(
        phi3(
            num_attention_heads=2,
            num_key_value_heads=1,
            tie_word_embeddings=True,
            partial_rotary_factor=0.75,
            original_max_position_embeddings=256,
            rope_scaling=long_rope(12, type="longrope"),
        )
    ),
    "phi4-mini-new": Case(
        phi3(
            original_max_position_embeddings=128,
            rope_parameters=long_rope(4, rope_type="longrope", rope_theta=2e3, partial_rotary_factor=0.5),
        )
    ),
    "gemma3": Case(gemma3(rope_theta=1e6, rope_local_base_freq=1e4, sliding_window_pattern=6), "BF16"),
    "gemma3-linear": Case(gemma3(rope_local_base_freq=500.0, rope_scaling={"rope_type": "linear", "factor": 8.0})),
    "gemma3-new": Case(gemma3(rope_parameters=GEMMA_ROPES, layer_types=[LOCAL] * 5 + [GLOBAL, LOCAL])),
    "gemma3-scalar": Case(
        gemma3(num_hidden_layers=3, query_pre_attn_scalar=20, sliding_window_pattern=2), fits_gguf=False
    ),
    # In GGUF only the number of layers tells that the 27B model scales attention by width / heads.
    "gemma3-27b": Case(gemma3(num_hidden_layers=62, hidden_size=32, head_dim=32, query_pre_attn_scalar=16)),
    "gemma3-multimodal": multimodal_gemma3("language_model.model."),
    "gemma3-multimodal-new": multimodal_gemma3("model.language_model."),
    "granite": Case(granite(), "BF16"),
    "granite-moe": Case(granite_moe(), "BF16"),
    "qwen3-moe": Case(qwen3_moe()),
    "qwen3-moe-sparse": Case(
        qwen3_moe(num_hidden_layers=4, decoder_sparse_step=2, mlp_only_layers=[3], norm_topk_prob=False),
        fits_gguf=False,
    ),
    "pangu": Case(family("PanguEmbedded", "PanguEmbedded", bias=True, rope_theta=4e6), "BF16"),
}
# Those that support.tiny_gguf writes.
GGUF_CASES = [name for name, case in CASES.items() if case.fits_gguf]

# These become GGUF through `unpack` alone, and in tests/full through llama.cpp's converter.
UNPACKED_CASES = {
    "qwen35": Case(qwen35(), "BF16"),
    "qwen35-multimodal": multimodal_qwen35(),
    "qwen35-moe": Case(qwen35("qwen3_5_moe_text", "Qwen3_5Moe", shared_expert_intermediate_size=64, **EXPERTS)),
    "lfm2": Case(
        lfm2(block_ff_dim=130, block_auto_adjust_ff_dim=True, block_ffn_dim_multiplier=1.0, block_multiple_of=32),
        "BF16",
        assumed={"ffn_width": 96},
    ),
    "lfm2-biases": Case(lfm2(conv_bias=True, conv_L_cache=5, block_auto_adjust_ff_dim=False), fits_gguf=False),
    "lfm2-moe": Case(lfm2("lfm2_moe", "Lfm2Moe", num_dense_layers=1, **EXPERTS)),
    "lfm3": Case(lfm3(), "BF16"),
    "lfm3-bare": bare_lfm3(),
    "granite4": Case(granite_hybrid(), "BF16"),
    "granite4-moe": Case(granite_hybrid(num_local_experts=4, num_experts_per_tok=2, intermediate_size=32)),
    "granite4-attention": Case(granite_hybrid(layer_types=["attention"] * 3, position_embedding_type="rope")),
    "gemma4-small": Case(
        gemma4(
            num_hidden_layers=4,
            layer_types=[LOCAL, GLOBAL] * 2,
            num_kv_shared_layers=2,
            use_double_wide_mlp=True,
            hidden_size_per_layer_input=32,
            vocab_size_per_layer_input=272,
        ),
        "BF16",
    ),
    "gemma4-moe": Case(
        gemma4(enable_moe_block=True, num_experts=5, top_k_experts=2, moe_intermediate_size=32, **KEYS_AS_VALUES)
    ),
    "gemma4-unified": Case(
        gemma4("gemma4_unified_text", architectures=["Gemma4UnifiedForConditionalGeneration"], **KEYS_AS_VALUES)
    ),
    "gpt-oss": Case(gpt_oss(), "BF16"),
    "ministral3": Case(ministral3()),
}
CASES |= UNPACKED_CASES
CONVERTIBLE_CASES = [name for name, case in CASES.items() if case.fits_gguf]

# Rows are whole blocks of every format; the vocabulary is a whole number of no kernel's tiles.
WIDE = Case(llama(vocab_size=263, hidden_size=256, intermediate_size=512, num_hidden_layers=1))
