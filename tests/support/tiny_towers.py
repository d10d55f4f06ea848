"""Tiny checkpoints with a vision tower, and chats about the pictures in tests/data/pictures."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from support import tiny_cases
from support import tiny_models as tiny

PICTURES = Path(__file__).resolve().parent.parent / "data/pictures"
WIDTH, FFN, PATCH = 32, 64, 4
REPLY_TOKENS = 4
HALVES = {"image_mean": [0.5, 0.4, 0.6], "image_std": [0.5, 0.3, 0.4]}


@dataclass(frozen=True)
class Tower:
    text: dict
    config: dict
    processor: dict
    # The first stands for a picture's rows. They get the ids from 259 on.
    tokens: tuple[str, ...]
    marker: str
    shapes: dict
    prefix: str = "model.language_model."


def with_biases(matrices, norms):
    shapes = matrices | dict.fromkeys(norms, (WIDTH,))
    return {f"{name}.weight": shape for name, shape in shapes.items()} | {
        f"{name}.bias": shape[:1] for name, shape in shapes.items()
    }


def in_layers(prefix, shapes):
    return {f"{prefix}.{layer}.{name}": shape for layer in range(2) for name, shape in shapes.items()}


def under(prefix, shapes):
    return {prefix + name: shape for name, shape in shapes.items()}


def smolvlm():
    layer = {f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
    layer = with_biases(layer | {"mlp.fc1": (FFN, WIDTH), "mlp.fc2": (WIDTH, FFN)}, ["layer_norm1", "layer_norm2"])
    shapes = with_biases({"embeddings.patch_embedding": (WIDTH, 3, PATCH, PATCH)}, ["post_layernorm"])
    shapes |= in_layers("encoder.layers", layer) | {"embeddings.position_embedding.weight": (64, WIDTH)}
    shapes = under("model.vision_model.", shapes) | {"model.connector.modality_projection.proj.weight": (64, 4 * WIDTH)}
    vision = {"hidden_size": WIDTH, "intermediate_size": FFN, "num_hidden_layers": 2, "num_attention_heads": 2}
    vision |= {"image_size": 32, "patch_size": PATCH, "layer_norm_eps": 1e-3}
    config = {"model_type": "idefics3", "architectures": ["Idefics3ForConditionalGeneration"], "scale_factor": 2}
    processor = {
        "image_processor_type": "Idefics3ImageProcessor",
        "processor_class": "Idefics3Processor",
        "resample": 1,
    }
    processor |= {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}} | HALVES
    tiles = [f"<row_{line}_col_{column}>" for line in (1, 2) for column in (1, 2)]
    tokens = ("<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>", *tiles)
    config |= {"vision_config": vision}
    return Tower(tiny_cases.llama(), config, processor, tokens, "<image>", shapes, "model.text_model.")


def qwen35():
    layer = {"attn.qkv": (3 * WIDTH, WIDTH), "attn.proj": (WIDTH, WIDTH)}
    layer = with_biases(layer | {"mlp.linear_fc1": (FFN, WIDTH), "mlp.linear_fc2": (WIDTH, FFN)}, ["norm1", "norm2"])
    ends = {"patch_embed.proj": (WIDTH, 3, 2, PATCH, PATCH), "merger.linear_fc1": (4 * WIDTH, 4 * WIDTH)}
    shapes = with_biases(ends | {"merger.linear_fc2": (64, 4 * WIDTH)}, ["merger.norm"])
    shapes |= in_layers("blocks", layer) | {"pos_embed.weight": (25, WIDTH)}
    vision = {"hidden_size": WIDTH, "intermediate_size": FFN, "depth": 2, "num_heads": 2, "patch_size": PATCH}
    vision |= {"num_position_embeddings": 25, "out_hidden_size": 64, "spatial_merge_size": 2}
    config = {"model_type": "qwen3_5", "architectures": ["Qwen3_5ForConditionalGeneration"], "vision_config": vision}
    config |= {"vision_start_token_id": 260, "vision_end_token_id": 261, "video_token_id": 262}
    processor = {"image_processor_type": "Qwen2VLImageProcessor", "patch_size": PATCH, "merge_size": 2}
    processor |= {"size": {"shortest_edge": 8 * 64, "longest_edge": 60 * 64}} | HALVES
    tokens = ("<|image_pad|>", "<|vision_start|>", "<|vision_end|>", "<|video_pad|>")
    marker = "<|vision_start|><|image_pad|><|vision_end|>"
    return Tower(
        tiny_cases.qwen35(rms_norm_eps=1e-6), config, processor, tokens, marker, under("model.visual.", shapes)
    )


def gemma4(is_small):
    """The small models clamp and have per-layer embeddings. The large ones standardize, and see ahead in a picture."""
    matrices = {f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qkvo"}
    matrices |= {"mlp.gate_proj": (FFN, WIDTH), "mlp.up_proj": (FFN, WIDTH), "mlp.down_proj": (WIDTH, FFN)}
    layer = {f"{name}.linear.weight": shape for name, shape in matrices.items()}
    norms = ("input", "post_attention", "pre_feedforward", "post_feedforward")
    layer |= {f"{name}_layernorm.weight": (WIDTH,) for name in norms}
    layer |= {f"self_attn.{name}_norm.weight": (16,) for name in "qk"}
    shapes = {"patch_embedder.input_proj.weight": (WIDTH, 3 * PATCH**2)}
    shapes["patch_embedder.position_embedding_table"] = (2, 900, WIDTH)
    if is_small:
        layer |= {
            f"{name}.{side}_{end}": () for name in matrices for side in ("input", "output") for end in ("min", "max")
        }
    else:
        shapes |= {"std_bias": (WIDTH,), "std_scale": (WIDTH,)}
    shapes = under("model.vision_tower.", shapes | in_layers("encoder.layers", layer))
    shapes["model.embed_vision.embedding_projection.weight"] = (64, WIDTH)
    vision = {"hidden_size": WIDTH, "intermediate_size": FFN, "num_hidden_layers": 2, "num_attention_heads": 2}
    vision |= {"num_key_value_heads": 2, "head_dim": 16, "patch_size": PATCH, "position_embedding_size": 900}
    vision |= {"use_clipped_linears": is_small, "standardize": not is_small}
    config = {"model_type": "gemma4", "architectures": ["Gemma4ForConditionalGeneration"], "vision_config": vision}
    processor = {"image_processor_type": "Gemma4ImageProcessor", "patch_size": PATCH, "max_soft_tokens": 70}
    processor |= {"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}
    small = {"hidden_size_per_layer_input": 32, "vocab_size_per_layer_input": 272, "use_bidirectional_attention": None}
    text = tiny_cases.gemma4(pad_token_id=5, **(small if is_small else {}))
    return Tower(text, config, processor, ("<|image|>", "<|image>", "<image|>"), "<|image|>", shapes)


TOWERS = {"smolvlm": smolvlm(), "qwen35": qwen35(), "gemma4": gemma4(False), "gemma4-small": gemma4(True)}

# Each is the parts of a user's message, where a name with a dot is a picture.
CHATS = {"one": ["wide.png", "What is it?"], "two": ["Is", "tall.jpg", "like", "small.png", "?"]}
KINDS = ["alpha.png", "palette.png", "gray.png", "bits.png", "deep.png", "interlaced.png", "turned.png"]
KINDS += ["gray.jpg", "progressive.jpg", "thin.png", *(f"turned{tag}.jpg" for tag in range(2, 9))]
# Every kind of file is shown to one tower, and a thin picture to each.
CASES = {f"{tower} {name}": (tower, parts) for tower in TOWERS for name, parts in CHATS.items()}
CASES |= {f"qwen35 {name}": ("qwen35", [name]) for name in KINDS}
CASES |= {f"{tower} thin.png": (tower, ["thin.png"]) for tower in TOWERS}


def template(tower):
    part = f"{{% if p.type == 'image' %}}{tower.marker}{{% else %}}{{{{ p.text }}}}{{% endif %}}"
    content = f"{{% if m.content is string %}}{{{{ m.content }}}}{{% else %}}{{% for p in m.content %}}{part}"
    return tiny.TEMPLATE.replace("{{ m.content }}", content + "{% endfor %}{% endif %}")


def tower_weights(tower, case):
    tensors = {}
    for name, shape in tower.shapes.items():
        if not shape:
            bound = 1.5 + tiny.seeded_bytes(name, 1)[0] / 256
            tensors[name] = np.array(-bound if name.endswith("min") else bound, np.float32)
        else:
            flat = (shape[0], int(np.prod(shape[1:]))) if len(shape) > 3 else shape
            tensors[name] = tiny.seeded_tensor(name, flat, case).reshape(shape)
    return tensors


def write_folder(folder, name, more_tensors=None):
    tower = TOWERS[name]
    case = tiny_cases.Case(tower.text)
    folder.mkdir()
    text = {key: value for key, value in tower.text.items() if key != "architectures"}
    config = tower.config | {"text_config": text, "image_token_id": 259, "pad_token_id": text["pad_token_id"]}
    (folder / "config.json").write_text(json.dumps(config | {"tie_word_embeddings": text["tie_word_embeddings"]}))
    (folder / "preprocessor_config.json").write_text(json.dumps(tower.processor))
    tokenizer = tiny.tokenizer()
    tokenizer.add_special_tokens(list(tower.tokens))
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"chat_template": template(tower)}))
    tensors = {key.replace("model.", tower.prefix, 1): values for key, values in tiny.weights(case).items()}
    tiny.write_safetensors(
        folder / "model.safetensors", tensors | tower_weights(tower, case) | (more_tensors or {}), "F32"
    )
    return folder


def write_smolvlm_mmproj(path, swaps_ffn=False):
    """As llama.cpp's converter writes it, or with `swaps_ffn` as it once did."""
    tower = TOWERS["smolvlm"]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_string("clip.projector_type", "idefics3")
    sizes = {"embedding_length": WIDTH, "feed_forward_length": FFN, "block_count": 2, "attention.head_count": 2}
    sizes |= {"patch_size": PATCH, "image_size": 32, "preproc_image_size": 64, "projection_dim": 64}
    for key, size in (sizes | {"projector.scale_factor": 2}).items():
        writer.add_uint32(f"clip.vision.{key}", size)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-3)
    for key, values in HALVES.items():
        writer.add_array(f"clip.vision.{key}", values)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, 2)
    for name, values in tower_weights(tower, tiny_cases.Case(tower.text)).items():
        if swaps_ffn:
            name = name.replace("fc1", "fc2") if "fc1" in name else name.replace("fc2", "fc1")
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def encoded(name):
    return base64.b64encode((PICTURES / name).read_bytes()).decode()


def data_url(name):
    return f"data:image/png;base64,{encoded(name)}"


def message(parts):
    def part(name):
        return (
            {"type": "image_url", "image_url": {"url": data_url(name)}}
            if "." in name
            else {"type": "text", "text": name}
        )

    return [{"role": "user", "content": [part(name) for name in parts]}]


def likeliest(server, parts):
    """The five highest log-probabilities at each token of the greedy reply."""
    options = {"max_tokens": REPLY_TOKENS, "temperature": 0, "logprobs": True, "top_logprobs": 5, "ignore_eos": True}
    reply = server.post("/v1/chat/completions", {"messages": message(parts)} | options)
    return [[each["logprob"] for each in step["top_logprobs"]] for step in reply["choices"][0]["logprobs"]["content"]]
