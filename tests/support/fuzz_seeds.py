"""Sound inputs for each target of tests/fuzz, from which the fuzzer starts.

Each function yields its target's inputs, as bytes or as a list of sections. Its docstring names the sections.
"""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from support import (
    chat_cases,
    jinja_cases,
    sentencepiece_models,
    tiny_adapters,
    tiny_embedders,
    tiny_gguf,
    tiny_rotated,
    tiny_ternary,
    tiny_towers,
)
from support import encoder_tokenizers as encoders
from support import tiny_models as tiny
from support import tokenizer_pipelines as pipelines
from support.c_library import Model, Session
from support.importance_files import write_importance
from support.packed_files import manifest_of, pack
from support.tiny_cases import CASES, GGUF_CASES, WIDE
from tokenizers import models, pre_tokenizers

SEPARATOR = b"\n--8<--\n"
PACKED = Path(__file__).resolve().parent.parent / "data/packed"
# Positive as f16, bf16 and f32, and no pair of its bits is a 3, which no ternary format allows.
WEIGHTS = bytes([0x12, 0x29, 0x49, 0x40, 0x86, 0x25, 0x21, 0x41])
TEXT = "<s> the café noir's  42\n🙂 solo <left> <right> ab</s>"


@dataclass
class Bench:
    """What making the seeds takes."""

    lowbit: object
    library: object
    folder: Path

    def path(self, suffix=""):
        return self.folder / f"{len(list(self.folder.iterdir()))}{suffix}"


def small(case):
    settings = case.settings
    has_lists = "text_config" in settings or "layer_types" in settings or "no_rope_layers" in settings
    return case if has_lists else case.changed(num_hidden_layers=1)


def tokenizers():
    letters = [*"▁abceht", "th", "the", "▁the", "ab"]
    merges = [("t", "h"), ("th", "e"), ("a", "b")]

    def numbered(tokens):
        return {token: number for number, token in enumerate(dict.fromkeys(pipelines.SPECIAL + tokens))}

    for normalizer, pre_tokenizer, ignore_merges in pipelines.BYTE_LEVEL.values():
        alphabet = sorted(pre_tokenizers.ByteLevel.alphabet()) if ignore_merges else ["Ġ", "Ċ"]
        model = models.BPE(numbered(alphabet + letters[1:]), merges, ignore_merges=ignore_merges)
        yield pipelines.assemble(model, normalizer, pre_tokenizer)
    for steps in pipelines.SENTENCEPIECE.values():
        vocabulary = numbered(pipelines.BYTES[:12] + letters)
        model = models.BPE(vocabulary, [*merges, ("▁", "the")], unk_token="<unk>", fuse_unk=True, byte_fallback=True)
        yield pipelines.assemble(model, *steps)


def small_character_map(bench):
    rules = bench.path(".tsv")
    rules.write_text("A\t20\n65 301\tE9\nE9\t65 65\n1F642\t\n34\t66 6F 75 72\n")
    return encoders.character_map(normalization_rule_tsv=str(rules))


def encoder_tokenizers(bench):
    yield encoders.word_piece(80)
    yield encoders.word_piece(80, lowercase=False)
    for name in encoders.UNIGRAM_STEPS:
        yield encoders.unigram(name, small_character_map(bench), 300)


def gguf_models():
    """Each as a case, its tensors, and the type of those that are bytes."""
    for name in GGUF_CASES:
        case = small(CASES[name]).changed(intermediate_size=32)
        yield case, tiny_gguf.weights(case), None
    wide = WIDE.changed(intermediate_size=256, num_attention_heads=8, num_key_value_heads=1, tie_word_embeddings=True)
    for type_name in tiny_gguf.SCALE_OFFSETS:
        case = wide if type_name.endswith(("_K", "XS", "_S", "_M")) else small(CASES["llama"])
        yield case, tiny_gguf.seeded_quantized_weights(case, type_name), type_name
    for name, type_name in [("packed-odd", "i2_s"), ("packed", "tq1_0"), ("packed", "tq2_0"), ("packed", "q1_0")]:
        case = small(tiny_ternary.CASES[name])
        yield case, tiny_ternary.gguf_weights(case, type_name), None


def gguf_seeds(bench):
    """The header, and a pattern for the data."""
    for case, tensors, type_name in gguf_models():
        file = tiny_gguf.write_gguf(bench.path(".gguf"), case, tensors, type_name).read_bytes()
        last_name = list(tensors)[-1].encode()
        # The last tensor's entry ends with its rank, up to four sizes, its type and its offset.
        yield [file[: file.rindex(last_name) + len(last_name) + 48], WEIGHTS]
    for tokenizer, name in zip(tokenizers(), [*pipelines.BYTE_LEVEL, *pipelines.SENTENCEPIECE], strict=True):
        scores = [-float(token) for token in range(tokenizer.get_vocab_size())]
        keys = {"model": "llama", "scores": scores} if name in pipelines.SENTENCEPIECE else {"pre": name}
        yield pipelines.save_gguf(tokenizer, bench.path(".gguf"), **keys).read_bytes()
    tokens = [*pipelines.SPECIAL, "▁", "▁the", "▁a", "b", "e"]
    keys = {"tokens": tokens, "token_type": [2, 3, 3, 1, 1, 1, 1, 1], "merges": None, "seperator_token_id": 2}
    unigram = {"scores": [-1.0] * 8, "precompiled_charsmap": list(small_character_map(bench)), "add_space_prefix": True}
    for more in ({"model": "bert"}, {"model": "t5", **unigram}):
        yield pipelines.save_gguf(next(tokenizers()), bench.path(".gguf"), **keys, **more).read_bytes()
    odd = tiny_ternary.CASES["packed-odd"].changed(num_hidden_layers=1, hidden_size=16, head_dim=8, intermediate_size=8)
    yield tiny_gguf.write_gguf(bench.path(".gguf"), odd.changed(model_type="llama")).read_bytes()


def safetensors_header(path):
    file = path.read_bytes()
    return json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])


def safetensors_seeds(bench):
    """config.json, generation_config.json, the shard index, the header, and a pattern for the data."""
    folders = [tiny.write_folder(bench.path(), small(case)) for case in CASES.values() if case.shards == 1]
    folders += [tiny_ternary.write_case(bench.path(), name) for name in tiny_ternary.CASES]
    for number, folder in enumerate(folders):
        header = safetensors_header(folder / "model.safetensors")
        index = {"weight_map": {"model.norm.weight": "model-all.safetensors"}} if number % 8 == 0 else ""
        yield [(folder / "config.json").read_bytes(), "", index, header, WEIGHTS]
    for dtype in ("F32", "F16", "BF16", "I8"):
        tiny.write_safetensors(path := bench.path(), {"a": np.ones((2, 3), "f"), "b": np.ones(0, "f")}, dtype)
        yield path.read_bytes()


def embedder_seeds(bench):
    """The files below, the headers of the model's weights and of its dense layer's, and a pattern for the data."""
    names = [
        "config",
        "tokenizer",
        "tokenizer_config",
        "modules",
        "sentence_bert_config",
        "config_sentence_transformers",
    ]
    names += ["1_Pooling/config", "1_LogitScore/config", "2_Dense/config"]
    for name in tiny_embedders.EMBEDDERS:
        folder = tiny_embedders.write_folder(bench.path(), name)
        if (folder / "3_Dense").exists():
            continue
        files = [path.read_bytes() if (path := folder / f"{file}.json").exists() else "" for file in names]
        weights = [folder / "model.safetensors", folder / "2_Dense/model.safetensors"]
        yield [*files, *(safetensors_header(path) if path.exists() else "" for path in weights), WEIGHTS]


def adapter_seeds(bench):
    """adapter_config.json, or nothing for GGUF; the header; and a pattern for the data. They fit v1-folder.lowbit."""
    tensors = manifest_of(gguf.GGUFReader(PACKED / "v1-folder.lowbit"))["tensors"]
    rows, inputs = next(tensor["shape"] for tensor in tensors if "layers.0.self_attn.o_proj.weight" in tensor["name"])
    a, b = np.ones((tiny_adapters.RANK, inputs), "f"), np.ones((rows, tiny_adapters.RANK), "f")
    for settings in ({}, {"use_rslora": True, "alpha_pattern": {"o_proj": 2}}):
        folder = tiny_adapters.write_adapter(bench.path(), {"model.layers.0.self_attn.o_proj": (a, b)}, **settings)
        yield [
            (folder / "adapter_config.json").read_bytes(),
            safetensors_header(folder / "adapter_model.safetensors"),
            WEIGHTS,
        ]
    writer = gguf.GGUFWriter(path := bench.path(".gguf"), "llama")
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_tensor("blk.0.attn_output.weight.lora_a", a)
    writer.add_tensor("blk.0.attn_output.weight.lora_b", b)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    yield ["", path.read_bytes()[: gguf.GGUFReader(path).data_offset], WEIGHTS]


def importance_seeds(bench):
    """The file."""
    for suffix in (".gguf", ".dat"):
        yield write_importance(bench.path(suffix), {"blk.0.ffn_up.weight": np.ones(64, "f")}).read_bytes()


def packed_seeds(bench):
    """The manifest, and then each blob; of a matrix only a pattern."""
    paths = sorted(PACKED.glob("*.lowbit"))
    yield paths[1].read_bytes()
    llama = tiny.write_folder(bench.path(), small(CASES["llama-biases"]))
    for weights, target in [
        ("q8_0", "neon"),
        ("hif4", "avx512"),
        ("nvfp4", "portable"),
        ("int8", "avx2"),
        ("trellis3", "avx2"),
    ]:
        paths.append(pack(bench.lowbit, llama, bench.path(".lowbit"), "--weights", weights, "--target", target))
    for tokenizer in [*list(tokenizers())[::3], *list(encoder_tokenizers(bench))[::4]]:
        tokenizer.add_tokens(pipelines.ADDED)
        folder = tiny.write_folder(bench.path(), small(CASES["qwen3"]).changed(vocab_size=tokenizer.get_vocab_size()))
        tokenizer.save(str(folder / "tokenizer.json"))
        paths.append(pack(bench.lowbit, folder, bench.path(".lowbit")))
    for path in paths:
        reader = gguf.GGUFReader(path)
        manifest = manifest_of(reader)
        matrices = {matrix["blob"] for tensor in manifest["tensors"] for matrix in tensor.get("matrices", [])}
        blobs = zip(reader.tensors, manifest["blobs"], strict=True)
        contents = [tensor.data.tobytes()[: blob["size"]] for tensor, blob in blobs]
        yield [manifest, *(WEIGHTS if number in matrices else blob for number, blob in enumerate(contents))]


def state_seeds(bench):
    """The format of the cache, and the file without its checksum."""
    model = Model(bench.library, PACKED / "v1-folder.lowbit", isa="portable")
    for kv in ["f16", "q8_0", "q4_0", "int8", "int4", "hif4", "hif8", "e4m3", "mxfp4", "nvfp4", "q4_0,f16"]:
        for length in (3, 130):
            session = Session(model, kv=kv)
            session.logits(list(range(length)), rows=0)
            session("save", str(path := bench.path()))
            yield [kv, path.read_bytes()[:-8]]


def npy_seeds(_):
    """The file."""
    for version, dtype, shape in [(1, "<f4", (2, 3)), (2, ">f2", (3, 1, 2)), (3, "<f8", ()), (1, "<f4", (0, 4))]:
        for order in "CF":
            np.lib.format.write_array(file := io.BytesIO(), np.ones(shape, dtype, order), (version, 0))
            yield file.getvalue()


def picture_seeds(_):
    """A file, an EXIF block or a data URL."""
    for path in sorted(tiny_towers.PICTURES.iterdir()):
        yield path.read_bytes()
    yield (tiny_towers.PICTURES / "turned6.jpg").read_bytes().split(b"Exif\0\0")[1][:40]
    # An eXIf chunk that claims far more bytes than the file has.
    yield (tiny_towers.PICTURES / "turned.png").read_bytes().replace(b"\0\0\0\x1aeXIf", b"\x23\0\0\x1aeXIf")
    yield tiny_towers.data_url("small.png").encode()


def tokenizer_seeds(bench):
    """tokenizer.json, tokenizer_config.json, special_tokens_map.json, added_tokens.json, generation_config.json,
    config.json, and a text. A first part that starts with "[" is vocab.txt."""
    generation = {"eos_token_id": [2], "temperature": 0.6, "top_k": 20, "top_p": 0.9, "repetition_penalty": 1.1}
    for number, tokenizer in enumerate(tokenizers()):
        tokenizer.add_tokens(pipelines.ADDED[number % 2 :: 2])
        settings = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "add_bos_token": number % 2 == 0}
        settings |= {"tokenizer_class": ["LlamaTokenizer", "GPT2Tokenizer", "Qwen2Tokenizer"][number % 3]}
        settings |= {"chat_template": [{"name": "default", "template": tiny.TEMPLATE}]}
        settings |= {"added_tokens_decoder": {"2": {"content": "</s>", "special": True, "lstrip": False}}}
        config = {"model_type": "llama", "eos_token_id": 2}
        yield [tokenizer.to_str(), settings, {"unk_token": "<unk>"}, {"<s>": 1}, generation, config, TEXT]
    for number, tokenizer in enumerate(encoder_tokenizers(bench)):
        settings = {"tokenizer_class": "BertTokenizer" if number < 2 else "XLMRobertaTokenizer"} if number % 2 else {}
        yield [tokenizer.to_str(), settings, "", "", "", "", TEXT]
    settings = {"do_lower_case": False, "strip_accents": True, "cls_token": "[CLS]"}
    yield [encoders.vocab_txt(encoders.word_piece(80)), settings, "", {"solo": 99}, "", {"model_type": "bert"}, TEXT]


def sentencepiece_seeds(_):
    """tokenizer.model, and then as for tokenizer.json."""
    llama = {"tokenizer_class": "LlamaTokenizer", "legacy": False, "add_eos_token": True}
    names = {"bos_token": {"content": "<s>", "rstrip": True}, "additional_special_tokens": ["<left>"]}
    for options in ({"vocab_size": 500}, {"vocab_size": 250, "byte_fallback": False, "add_dummy_prefix": False}):
        model = sentencepiece_models.train(**options)
        yield [model, sentencepiece_models.pangu_config(), "", "", "", "", TEXT]
        yield [model, llama, names, {"<left>": 520}, "", "", TEXT]


def jinja_seeds(_):
    """The template, the messages, and the tools."""
    for line in jinja_cases.CONSTRUCTS:
        yield [jinja_cases.PRELUDE + line, [jinja_cases.MESSAGE]]
    yield from jinja_cases.WHITE_SPACE
    for conversation in chat_cases.CONVERSATIONS.values():
        yield ["{{ messages }}{{ tools | tojson }}", conversation["messages"], conversation.get("tools", "")]


def reply_seeds(_):
    """A reply, which may call the tools f and g in any dialect."""
    yield '<think>Hm</think>Wait.<tool_call>\n{"name": "f", "arguments": {"s": "a\\"", "o": [1.5, {}]}}\n</tool_call>'
    yield '```json\n[{"name": "f", "arguments": {}}, {"name": "g", "parameters": {"n": 1}}]\n```'
    yield "<tool_call>\n<function=f>\n<parameter=s>\nx\n</parameter>\n<parameter=o>\n{'k': None}\n</parameter>"
    yield '<|tool_call>call:f{s:<|"|>x<|"|>,o:{k:[true]}}<tool_call|><tool_call>g<arg_key>n</arg_key><arg_value>1'
    yield "<|tool_call_start|>[f(s='it\\'s', n=True), g()]<|tool_call_end|>[TOOL_CALLS]f[CALL_ID]a1[ARGS]{}"
    yield "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant to=functions.f<|channel|>commentary<|message|>{}"


def history_seeds(_):
    """The template, the messages, and the tools."""
    calls = "{% for c in m.tool_calls or [] %}<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}"
    for body in "{{ m.content }}", "{{ m.content }}" + calls, "{% if m.role == 'user' %}{{ m.content }}{% endif %}":
        for conversation in chat_cases.CONVERSATIONS.values():
            template = "{{ tools }}{% for m in messages %}" + body + "{% endfor %}"
            yield [template, conversation["messages"], conversation.get("tools", "")]


def schema_seeds(_):
    """The schema."""
    number = {"type": "number", "minimum": -1.5, "exclusiveMaximum": 1e3}
    text = {"type": "string", "minLength": 1, "maxLength": 9}
    patterns = [r"^[a-z]{2,4}(-\d+)?$", r"(?:é|\u00e8)+\s*[^\W_]", r"^(?=.*\d)(?!ab)(?<name>.|\x41){3,}?$"]
    schemas = [
        *(tool["function"]["parameters"] for tool in chat_cases.TOOLS),
        *({"type": "string", "format": name} for name in ["date", "time", "date-time", "uuid", "email", "ipv4"]),
        *(text | {"pattern": pattern} for pattern in patterns),
        {"type": ["integer", "null"], "maximum": 99, "exclusiveMinimum": True, "minimum": -7, "multipleOf": 1},
        {"enum": [1, 2.5, "a\n", None, [1], {"a": True}], "nullable": True},
        {"prefixItems": [number, {"const": "x"}], "items": text, "minItems": 1, "maxItems": 4, "uniqueItems": True},
        *({"format": name, "maxLength": 40} for name in ["uri", "duration", "ipv6", "hostname"]),
        {"multipleOf": 0.25, "maximum": 9, "not": {"anyOf": [{"type": "integer"}, {"enum": [1.5, "a", True]}]}},
        {"patternProperties": {"^a(?!b)": number, "b$": text}, "additionalProperties": False, "minProperties": 1},
        {"properties": {"a": text}, "if": {"required": ["a"]}, "then": {"maxProperties": 1}, "else": False},
        {"dependencies": {"a": ["b"], "b": {"not": {"additionalProperties": number}}}},
        {"$id": "T", "oneOf": [{"contains": number}, {"items": {"$ref": "T"}}, {"$anchor": "a", "pattern": "a"}]},
        {"items": [True, False], "additionalItems": number},
        {"properties": {"a": number, "b": text}, "required": ["b", "c"], "additionalProperties": {"type": "boolean"}},
        {"type": "object", "propertyNames": {"pattern": "^x"}, "minProperties": 1, "maxProperties": 3},
        {"$defs": {"tree": {"anyOf": [number, {"items": {"$ref": "#/$defs/tree"}}]}}, "$ref": "#/$defs/tree"},
        {"allOf": [number, {"maximum": 5}, {"oneOf": [{"type": "integer"}, text]}], "not": {}},
        {"oneOf": [{"properties": {"k": {"const": k}, "next": {"$ref": "#"}}, "required": ["k"]} for k in "ab"]},
    ]
    return ([schema] for schema in schemas)


def hub_seeds(_):
    """A model's name, its listing, an index of shards, a RateLimit header, and the body of a refusal."""
    index = {"weight_map": {"w": "a.safetensors"}}
    for name, files in [
        ("a/b:q4", ["m-q4.gguf", "m-UD-Q4_K_XL.gguf", "mmproj-F16.gguf"]),
        ("https://huggingface.co/a/b/tree/refs%2Fpr%2F1/Q8_0", ["Q8_0/m-00001-of-00001.gguf"]),
        ("hf.co/a/b?show_file_info=config.json", ["config.json", "model.safetensors.index.json", "a.safetensors"]),
        ("hf.co/a/b/blob/main/README.md", ["config.json", "model-00001-of-00001.safetensors"]),
    ]:
        listing = {"sha": "a" * 40, "siblings": [{"rfilename": file} for file in files]}
        yield [name, listing, index, '"api";r=0;t=55, "pages";r=1;t=9', {"error": "Slow down."}]


def option_seeds(_):
    return [
        ["*attn_[!q-]?\\.*", "blk.0.attn_kv.weight"],
        ["[]0-9]*[", "1.5e3GB%2F%"],
        ["", "off,streams=1,panel-from=16"],
    ]


def rotation_seeds(bench):
    """config.json, or nothing for GGUF; hadamard_packing.json; the header; and a pattern for the data."""
    for has_signs in (True, False):
        rotated = tiny_rotated.Rotated(small(CASES["llama"]), 16, has_signs)
        folder = rotated.write_folder(bench.path())
        header = safetensors_header(folder / "model.safetensors")
        yield [(folder / "config.json").read_bytes(), rotated.manifest(), header, WEIGHTS]
        file = rotated.write_gguf(bench.path(".gguf"))
        yield ["", "", file.read_bytes()[: gguf.GGUFReader(file).data_offset], WEIGHTS]


CALL = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
ASKED = [{"role": "system", "content": "S"}, {"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
CALLED = {"role": "assistant", "content": None, "reasoning_content": "Hm", "tool_calls": [CALL]}


def stored_chat_seeds(_):
    """A saved chat, an Ollama manifest, and its blobs 1 to 4."""
    blobs = {"model": 0, "params": 2, "messages": 3, "system": 4, "template": 4}
    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": "sha256:" + str(number) * 64}
        for kind, number in blobs.items()
    ]
    manifest = {"config": {"digest": "sha256:" + "1" * 64}, "layers": layers}
    parameters = {"temperature": 0.5, "top_k": 3, "repeat_last_n": -1, "stop": ["x"]}
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:"}}]}
    for chat in ([*ASKED, CALLED], {"messages": [picture, {"role": "assistant", "content": "Oh"}]}):
        yield [chat, manifest, {"renderer": "x"}, parameters, [{"role": "user", "content": "Ho"}], "Be brief."]


def request_seeds(_):
    """The path, and the body."""
    history = [*ASKED, CALLED, {"role": "tool", "tool_call_id": "a", "content": "1"}]
    schema = {"type": "object", "properties": {"a": {"type": "integer"}}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}]
    blocks = [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "1"}]},
    ]
    items = [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "1"},
    ]
    as_json = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    bodies = [
        ("/v1/chat/completions", {"messages": history, "logprobs": True, "top_logprobs": 2, "seed": 1, "stop": ["a"]}),
        ("/v1/chat/completions", {"messages": ASKED, "tools": tools, "tool_choice": "required"}),
        ("/v1/chat/completions", {"messages": ASKED, "response_format": as_json, "logit_bias": {"5": 1}, "n": 2}),
        ("/v1/completions", {"prompt": [[1, 2], "a"], "echo": True, "logprobs": 1, "max_tokens": 1}),
        ("/v1/responses", {"input": items, "instructions": "S", "tools": [{"type": "function", "name": "f"}]}),
        ("/v1/messages", {"messages": blocks, "max_tokens": 2, "tools": [{"name": "f", "input_schema": schema}]}),
        ("/v1/messages/count_tokens", {"messages": blocks, "system": [{"type": "text", "text": "S"}]}),
        ("/api/chat", {"messages": [{"role": "user", "content": "Hi"}], "format": schema, "keep_alive": "5m30s"}),
        ("/api/generate", {"prompt": "Hi", "system": "S", "options": {"num_predict": 1, "top_k": 2}}),
        ("/api/show", {}),
        ("/v1/embeddings", {"input": ["a"], "encoding_format": "base64"}),
        ("/v1/rerank", {"query": "a", "documents": ["b"]}),
        ("/tokenize", {"content": "Hi", "with_pieces": True}),
        ("/detokenize", {"tokens": [1, 2]}),
    ]
    return [[path, {"model": "tiny", "stream": stream} | body] for path, body in bodies for stream in (False, True)]


def terminal_seeds(_):
    """One text, which is a reply, the lines of a chat and a list of arguments in turn."""
    yield "# A\n- **b `c` *d***, 2 * 3\n 12. 世界 e\n> f\n```py\n*g*\n```\n| h |\n    i"
    yield '/system """a\nb"""\n/set temp 1\nc\\\nd\n/usr/bin\n/exit\re'
    yield "m\n-fa\n-n5\n--n-predict=2\n-hf\nx\n--\n-q"


def journal_seeds(_):
    """Each seed is the damage (a count of bytes to cut, an offset, and bytes to write there), then two records."""
    rows, channel_scales = bytes(range(36)), WEIGHTS * 16
    for damage in (b"", b"\x05\x00", b"\x00\x1f\xff\xff"):
        yield [damage, b"\x00" + rows, b"\x01" + channel_scales + rows]


def cache_files_seeds(_):
    """The tuning file, a list of keys, an entry for `ps`, and a packed copy's .source file."""
    running = {"model": "a/b", "weight_bytes": 1, "pid": 2, "command": "serve", "address": "http://127.0.0.1:8080"}
    yield [{"cpu": "A", "choices": {"ours": "first", "theirs": "second"}}, "1\n7\n", running, "0123\n/models/a\n"]


TARGETS = {
    "gguf": gguf_seeds,
    "safetensors": safetensors_seeds,
    "embedder": embedder_seeds,
    "adapter": adapter_seeds,
    "importance": importance_seeds,
    "packed": packed_seeds,
    "state": state_seeds,
    "npy": npy_seeds,
    "picture": picture_seeds,
    "tokenizer": tokenizer_seeds,
    "sentencepiece": sentencepiece_seeds,
    "jinja": jinja_seeds,
    "schema": schema_seeds,
    "reply": reply_seeds,
    "history": history_seeds,
    "option": option_seeds,
    "hub": hub_seeds,
    "rotation": rotation_seeds,
    "stored_chat": stored_chat_seeds,
    "request": request_seeds,
    "terminal": terminal_seeds,
    "journal": journal_seeds,
    "cache_files": cache_files_seeds,
}


def encode(section):
    if isinstance(section, bytes):
        return section
    return (section if isinstance(section, str) else json.dumps(section, separators=(",", ":"))).encode()


def write_seeds(target, bench, corpus):
    """Returns their paths."""
    corpus.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(TARGETS[target](bench)):
        paths.append(corpus / f"seed-{number}")
        paths[-1].write_bytes(SEPARATOR.join(map(encode, seed)) if isinstance(seed, list) else encode(seed))
    return paths
