#!/usr/bin/env python3
"""Perplexity of a Hugging Face model in float32 `transformers`, as `lowbit eval --text` defines it.

reference_perplexity.py HuggingFaceTB/SmolLM2-135M-Instruct wiki.test.raw -c 512 --chunks 8
"""

import argparse
import json
import math
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM
from transformers.utils import cached_file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("-c", type=int, default=512, help="tokens in a window")
    parser.add_argument("--chunks", type=int, default=8, help="windows to score")
    args = parser.parse_args()

    # Not AutoTokenizer: it replaces some models' pre-tokenizer with its own.
    tokenizer = Tokenizer.from_file(cached_file(args.model, "tokenizer.json"))
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32, use_kernels=False).eval()
    ids = tokenizer.encode(args.text.read_text(encoding="utf-8"), add_special_tokens=False).ids
    start = tokenizer.encode("").ids  # the beginning-of-text token, where the model has one
    step = args.c - len(start)

    loss, scored = 0.0, 0
    for chunk in range(min(args.chunks, len(ids) // step)):
        window = torch.tensor(start + ids[chunk * step : (chunk + 1) * step])
        with torch.inference_mode():
            logits = model(window[None]).logits[0, :-1]
        losses = torch.nn.functional.cross_entropy(logits, window[1:], reduction="none")
        loss += losses.double().sum().item()
        scored += len(losses)
    print(json.dumps({"perplexity": math.exp(loss / scored), "tokens": scored, "text_tokens": len(ids)}))


if __name__ == "__main__":
    main()
