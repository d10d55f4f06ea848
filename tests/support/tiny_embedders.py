"""Tiny embedders and rerankers of every family, as folders for sentence-transformers.

Their results there are recorded for where there is no torch. After a change, record them again from the folder tests/:

    ../build/reference/bin/python -m support.tiny_embedders
"""

import json
import string
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from support import tiny_models as tiny
from support.tiny_cases import Case, family
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

FILE = Path(__file__).resolve().parent.parent / "data/embeddings.npz"
QUERY = "Which is it?"
# The longest passes a window and a chunk of the cache, and the last is cut.
TEXTS = ["a", "The cat sat.", tiny.TEXT[:90].replace("<", " "), "Many words, and more. " * 30]
WIDTH = 64
SIZES = {"vocab_size": 272, "hidden_size": WIDTH, "intermediate_size": 96, "num_hidden_layers": 2}
ENCODER = SIZES | {"num_attention_heads": 4, "layer_norm_eps": 1e-3, "max_position_embeddings": 160}
JUDGE = "<s>{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}</s>Answer:"


@dataclass(frozen=True)
class Embedder:
    config: dict
    # Each is a class of sentence-transformers, and its settings.
    modules: tuple = ()
    files: dict = field(default_factory=dict)

    @property
    def reranks(self):
        return "Classification" in self.config["architectures"][0] or "LogitScore" in dict(self.modules)


def encoder(model_type, architecture, **settings):
    return ENCODER | {"model_type": model_type, "architectures": [architecture]} | settings


def pooling(mode, **settings):
    flags = {f"pooling_mode_{name}": name == mode for name in ("cls_token", "mean_tokens", "max_tokens", "lasttoken")}
    return "Pooling", {"word_embedding_dimension": WIDTH} | flags | settings


def dense(inputs, outputs, activation, bias):
    return "Dense", {"in_features": inputs, "out_features": outputs, "bias": bias, "activation_function": activation}


def prompts(default=None, **texts):
    return {"config_sentence_transformers.json": {"prompts": texts, "default_prompt_name": default}}


NORMALIZE = ("Normalize", None)
TANH, IDENTITY = "torch.nn.modules.activation.Tanh", "torch.nn.modules.linear.Identity"
LOGITS = {"method": "forward", "method_output_name": "logits"}
ONE_LABEL = {"id2label": {"0": "LABEL_0"}}
LIMIT = {"sentence_bert_config.json": {"max_seq_length": 130, "do_lower_case": False}}
ROBERTA = {"pad_token_id": 1, "type_vocab_size": 1}
# As the published folders spell it, beside the keys that transformers reads.
NOMIC = {"n_embd": WIDTH, "n_head": 4, "n_layer": 2, "n_inner": 96, "n_positions": 8192, "max_trained_positions": 2048}
NOMIC |= {"activation_function": "swiglu", "rotary_emb_base": 1000, "rotary_emb_fraction": 1.0, "head_dim": 16}
NOMIC |= dict.fromkeys(["causal", "prenorm", "qkv_proj_bias", "mlp_fc1_bias", "mlp_fc2_bias"], False)
NOMIC |= {"rotary_emb_interleaved": False, "rotary_emb_scale_base": None, "layer_norm_epsilon": 1e-3}
QWEN = family("qwen3", "Qwen3", head_dim=16, rope_theta=1e6, tie_word_embeddings=True)
GEMMA = family("gemma3_text", "Gemma3", head_dim=16, query_pre_attn_scalar=16, tie_word_embeddings=True)
GEMMA |= {"architectures": ["Gemma3TextModel"], "use_bidirectional_attention": True, "sliding_window": 20}
GEMMA |= {"num_hidden_layers": 6, "rope_theta": 1e6, "rope_local_base_freq": 1e4}

EMBEDDERS = {
    "bert": Embedder(encoder("bert", "BertModel"), (pooling("mean_tokens"), NORMALIZE), LIMIT),
    "bert-bare": Embedder(encoder("bert", "BertModel")),
    "bert-dense": Embedder(encoder("bert", "BertModel"), (pooling("max_tokens"), dense(WIDTH, 32, TANH, True))),
    "bert-prompt": Embedder(
        encoder("bert", "BertModel"), (pooling("mean_tokens", include_prompt=False),), prompts("query", query="ask: ")
    ),
    "bert-reranker": Embedder(encoder("bert", "BertForSequenceClassification", **ONE_LABEL)),
    "xlm-roberta": Embedder(
        encoder("xlm-roberta", "XLMRobertaModel", **ROBERTA),
        (pooling("cls_token"), NORMALIZE),
        {"sentence_bert_config.json": {"max_seq_length": 158, "do_lower_case": True}},
    ),
    "xlm-roberta-reranker": Embedder(
        encoder("xlm-roberta", "XLMRobertaForSequenceClassification", **ROBERTA, **ONE_LABEL)
    ),
    "nomic": Embedder(encoder("nomic_bert", "NomicBertModel", **NOMIC), (pooling("mean_tokens"),), LIMIT),
    "qwen3": Embedder(QWEN, (pooling("lasttoken"), NORMALIZE), LIMIT | prompts(query="Instruct: find\nQuery:")),
    "qwen3-reranker": Embedder(
        QWEN,
        (("LogitScore", {"true_token_id": 88, "false_token_id": 77}),),
        {
            "sentence_bert_config.json": {
                "transformer_task": "text-generation",
                "module_output_name": "causal_logits",
                "modality_config": {"text": LOGITS, "message": LOGITS | {"format": "flat"}},
            },
            "config_sentence_transformers.json": {
                "model_type": "CrossEncoder",
                "prompts": {"query": "Judge it"},
                "default_prompt_name": "query",
                "activation_fn": IDENTITY,
            },
        },
    ),
    "embeddinggemma": Embedder(
        GEMMA,
        (pooling("mean_tokens"), dense(WIDTH, 128, IDENTITY, False), dense(128, WIDTH, IDENTITY, False), NORMALIZE),
        LIMIT | prompts("document", query="task: search | query: ", document="title: none | text: "),
    ),
}


def with_biases(shapes):
    return {f"{name}.weight": shape for name, shape in shapes.items()} | {
        f"{name}.bias": shape[:1] for name, shape in shapes.items()
    }


def encoder_shapes(config):
    ffn, square, norm = config["intermediate_size"], (WIDTH, WIDTH), (WIDTH,)
    shapes = {"embeddings.word_embeddings.weight": (config["vocab_size"], WIDTH)}
    shapes["embeddings.token_type_embeddings.weight"] = (config.get("type_vocab_size", 2), WIDTH)
    if config["model_type"] == "nomic_bert":
        shapes |= with_biases({"emb_ln": norm})
        matrices = {"attn.Wqkv": (3 * WIDTH, WIDTH), "attn.out_proj": square, "mlp.fc2": (WIDTH, ffn)}
        matrices |= {"mlp.fc11": (ffn, WIDTH), "mlp.fc12": (ffn, WIDTH)}
        layer = {f"{name}.weight": shape for name, shape in matrices.items()}
        layer |= with_biases({"norm1": norm, "norm2": norm})
        return shapes | {f"encoder.layers.{i}.{name}": shape for i in range(2) for name, shape in layer.items()}

    shapes["embeddings.position_embeddings.weight"] = (config["max_position_embeddings"], WIDTH)
    shapes |= with_biases({"embeddings.LayerNorm": norm, "pooler.dense": square})
    layer = {f"attention.{name}": square for name in ("self.query", "self.key", "self.value", "output.dense")}
    layer |= {"intermediate.dense": (ffn, WIDTH), "output.dense": (WIDTH, ffn)}
    layer |= {"attention.output.LayerNorm": norm, "output.LayerNorm": norm}
    shapes |= with_biases({f"encoder.layer.{i}.{name}": shape for i in range(2) for name, shape in layer.items()})
    if "Classification" not in config["architectures"][0]:
        return shapes
    if config["model_type"] == "bert":
        return {f"bert.{name}": shape for name, shape in shapes.items()} | with_biases({"classifier": (1, WIDTH)})
    head = with_biases({"classifier.dense": square, "classifier.out_proj": (1, WIDTH)})
    return {f"roberta.{name}": shape for name, shape in shapes.items() if "pooler" not in name} | head


def seeded(shapes, case):
    """`seeded_tensor` knows a norm by the name that decoders give it."""
    is_norm = lambda name, shape: len(shape) == 1 and name.endswith("weight")  # noqa: E731
    return {
        name: tiny.seeded_tensor(f"{name}.norm.weight" if is_norm(name, shape) else name, shape, case)
        for name, shape in shapes.items()
    }


def word_pieces():
    letters = [*string.ascii_lowercase, *string.digits]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *letters, "the", "cat"]
    pieces += [f"##{letter}" for letter in letters]
    result = Tokenizer(models.WordPiece({piece: id for id, piece in enumerate(pieces)}, unk_token="[UNK]"))
    result.normalizer, result.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    result.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    result.decoder = decoders.WordPiece()
    result.add_special_tokens(pieces[:5])
    return result, {"tokenizer_class": "BertTokenizer", "model_max_length": 150}


def unigram():
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = ["▁", "▁the", "▁cat", "or", *string.ascii_letters, *string.digits, *string.punctuation]
    vocabulary = [(piece, 0.0) for piece in specials] + [(piece, -2 - id / 8) for id, piece in enumerate(pieces)]
    result = Tokenizer(models.Unigram([*vocabulary, ("<mask>", 0.0)], unk_id=3))
    result.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    result.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    result.decoder = decoders.Metaspace()
    result.add_special_tokens([*specials, "<mask>"])
    names = {"bos_token": "<s>", "eos_token": "</s>", "sep_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
    return result, {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": 150} | names


def byte_pairs(embedder):
    result = tiny.tokenizer()
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "</s>"}
    settings |= {"pad_token": "</s>", "padding_side": "left" if embedder.reranks else "right"}
    if embedder.reranks:
        return result, settings | {"chat_template": JUDGE}
    single = "$A </s>" if embedder.config["model_type"] == "qwen3" else "<s> $A </s>"
    result.post_processor = processors.TemplateProcessing(single, special_tokens=[("<s>", 257), ("</s>", 258)])
    return result, settings


def write_folder(folder, name):
    embedder = EMBEDDERS[name]
    case, kind = Case(embedder.config), embedder.config["model_type"]
    folder.mkdir(exist_ok=True)
    if kind in ("qwen3", "gemma3_text"):
        prefix = "model." if embedder.reranks else ""
        tensors = {prefix + name.removeprefix("model."): values for name, values in tiny.weights(case).items()}
        tokenizer, settings = byte_pairs(embedder)
    else:
        tensors = seeded(encoder_shapes(embedder.config), case)
        tokenizer, settings = unigram() if kind == "xlm-roberta" else word_pieces()
    tiny.write_safetensors(folder / "model.safetensors", tensors, "F32")
    tokenizer.save(str(folder / "tokenizer.json"))
    files = {"config.json": embedder.config, "tokenizer_config.json": settings} | embedder.files

    modules = [{"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}]
    for index, (module, config) in enumerate(embedder.modules, 1):
        package = "cross_encoder.modules.logit_score" if module == "LogitScore" else "models"
        path = f"{index}_{module}"
        modules.append(
            {"idx": index, "name": f"{index}", "path": path, "type": f"sentence_transformers.{package}.{module}"}
        )
        (folder / path).mkdir(exist_ok=True)
        files |= {"modules.json": modules} | ({f"{path}/config.json": config} if config else {})
        if module == "Dense":
            shapes = with_biases({"linear": (config["out_features"], config["in_features"])})
            own = {name: values for name, values in seeded(shapes, case).items() if config["bias"] or "weight" in name}
            tiny.write_safetensors(folder / path / "model.safetensors", own, "F32")
    for file, content in files.items():
        (folder / file).write_text(json.dumps(content))
    return folder


def results(lowbit, model, name, *options, texts=TEXTS):
    """The vectors of the texts, or their scores for QUERY."""
    given = [word for text in texts for word in ("-p", text)]
    if not EMBEDDERS[name].reranks:
        return np.float32(lowbit.json("embed", model, *given, "--truncate", *options)["embeddings"])
    ranked = lowbit.json("rerank", model, "-q", QUERY, *given, "--truncate", *options)["results"]
    return np.float32([result["score"] for result in sorted(ranked, key=lambda result: result["index"])])


def live(folder, name):
    from sentence_transformers import CrossEncoder, SentenceTransformer

    if EMBEDDERS[name].reranks:
        return CrossEncoder(str(folder), device="cpu").predict([(QUERY, text) for text in TEXTS], batch_size=1)
    return SentenceTransformer(str(folder), device="cpu").encode(TEXTS, batch_size=1)


def recorded(name):
    with np.load(FILE) as file:
        return file[name]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(FILE, **{name: live(write_folder(Path(scratch) / name, name), name) for name in EMBEDDERS})
