"""A model that says one thing, whatever it is asked: each token's logits depend on that token alone."""

import json

import numpy as np
from support import tiny_models as tiny
from support.tiny_cases import Case, llama

TURNS = """
{%- for m in messages %}<s>{{ m.role }}: {{ m.content }}
  {%- for call in m.tool_calls or [] %} calls {{ call.function.name }} with {{ call.function.arguments | tojson }}
  {%- endfor %}</s>
{%- endfor %}"""
ASKS = "<s>assistant<go>"

CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Lima"]}}, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": CITY}},
    {"type": "function", "function": {"name": "time"}},
]
THINKING = ["<thi", "nk>\nHmm", " so.\n</th", "ink>\n\n"]
TWO_CALLS = ["Wait.\n<tool", '_call>\n{"name": "weather", ', '"arguments": {"city":', ' "Oslo"}}\n</tool_call>']
TWO_CALLS += ['\n<tool_call>{"name": "time", "arguments": {}}', "</tool_call>"]


def template(tools_hint="Call within <tool_call></tool_call>.", ending=ASKS):
    # As in Llama 3's, an assignment that may not happen comes first.
    return (
        "{% if own_tools %}{% set tools = own_tools %}{% endif %}{% if tools %}"
        + tools_hint
        + "{{ tools | tojson }}{% endif %}"
        + TURNS
        + ending
    )


def write_scripted(folder, pieces, chat_template=None, cue="<go>", special=(), context=4096):
    """After the token `cue` come the pieces, a token each, and the end. They must differ from one another."""
    assert len({cue, *pieces}) == len(pieces) + 1
    tokenizer = tiny.tokenizer()
    tokenizer.add_special_tokens(["<go>", *special])
    tokenizer.add_tokens([piece for piece in [cue, *pieces] if tokenizer.token_to_id(piece) is None])
    chain = [tokenizer.token_to_id(piece) for piece in [cue, *pieces, "</s>"]]

    case = Case(llama(vocab_size=tokenizer.get_vocab_size(), num_hidden_layers=1, max_position_embeddings=context))
    tensors = {name: np.ones_like(values) * name.endswith("norm.weight") for name, values in tiny.weights(case).items()}
    embeddings, head = tensors["model.embed_tokens.weight"], tensors["lm_head.weight"]
    # Off the script, it would like to end.
    embeddings[:, 0] = 1
    head[chain[-1], 0] = 5
    for step in range(1, len(chain)):
        embeddings[chain[step - 1]] = np.eye(embeddings.shape[1])[step]
        head[chain[step], step] = 5

    tiny.write_folder(folder, case, tensors)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": chat_template or template()}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder
