"""The models and options on which every instruction set and CPU must give one `logits_hash`."""

from support import tiny_gguf
from support import tiny_models as tiny
from support.tiny_cases import WIDE

FAMILIES = [
    "llama-odd",
    "llama-wide-heads",
    "llama-biases",
    "llama3",
    "llama-yarn",
    "mistral-window",
    "qwen2-window",
    "qwen3",
    "smollm3-listed",
    "phi3-window",
    "phi3-long",
    "phi4-mini",
    "gemma3-linear",
    "pangu",
    "granite-moe",
    "qwen3-moe-sparse",
    "qwen35-multimodal",
    "qwen35-moe",
    "lfm2-moe",
    "lfm3",
    "granite4",
    "gemma4-small",
    "gpt-oss",
]
FORMATS = [name.lower() for name in ("F32", "F16", "BF16", *tiny_gguf.SCALE_OFFSETS)]
# Between them, every encoding that GGUF's types leave out, every kind of kernel and both kinds of packed values.
LOW_BIT = [
    "--weights trellis4 --tensor q_proj=trellis2 --tensor gate_proj=trellis3 --head trellis5",
    "--weights hif4 --activations hif4 --kv hif4 --rotate-keys",
    "--weights mxfp4 --activations nvfp4 --kv nvfp4-token,mxfp4 --queries hif4",
    "--weights nvfp4 --kv int4,int8",
    "--weights int8 --activations hif8 --kv hif8-scaled",
    "--weights int4 --tensor mlp=int8 --kv mxfp8,q4_1",
    "--weights hif8 --tensor mlp=e5m2-scaled --tensor v_proj=mxfp8",
    "--weights mxint8 --tensor mlp=int4-g128 --tensor v_proj=int4-g64 --activations mxint8",
]
TERNARY_KERNELS = ["i2_s", "tl1", "tl2", "popcount"]


def logits_hash(program, model, *options, length=tiny.LENGTH):
    return tiny.evaluate(program, model, *options, length=length)["logits_hash"]


def wide_model(folder, weights):
    """Arbitrary codes, which reach extremes that a quantizer seldom gives."""
    if weights.upper() not in tiny_gguf.SCALE_OFFSETS:
        return tiny.write_folder(folder, WIDE), "--weights", weights
    tensors = tiny_gguf.seeded_quantized_weights(WIDE, weights.upper())
    return (tiny_gguf.write_gguf(folder / "model.gguf", WIDE, tensors, weights.upper()),)
