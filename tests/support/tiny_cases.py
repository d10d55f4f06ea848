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


LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA3 |= {"original_max_position_embeddings": 128}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256}
TUNED_YARN = YARN | {"beta_fast": 8.0, "beta_slow": 2.0, "attention_factor": 1.25, "truncate": False}
GEMMA_ROPES = {
    "full_attention": {"rope_type": "linear", "factor": 4.0, "rope_theta": 5e4},
    "sliding_attention": {"rope_type": "default", "rope_theta": 300.0},
}
LOCAL, GLOBAL = "sliding_attention", "full_attention"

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
GGUF_CASES = [name for name, case in CASES.items() if case.fits_gguf]

# Rows are whole blocks of every format; the vocabulary is a whole number of no kernel's tiles.
WIDE = Case(llama(vocab_size=263, hidden_size=256, intermediate_size=512, num_hidden_layers=1))
