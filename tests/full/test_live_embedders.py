"""Embedders, rerankers and adapters against sentence-transformers, PEFT and llama.cpp's converters."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from support import convert_with_llama_cpp
from support import tiny_adapters as adapters
from support import tiny_embedders as embedders
from support import tiny_models as tiny
from support.recorded_logits import live, load_in_transformers
from support.servers import Server
from support.tiny_cases import CASES

ROOT = Path(__file__).resolve().parents[2]
MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PUBLISHED = [MINI_LM, "intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"]
# Paragraphs of any length, some of them past the models' limits. The licence names no special token.
PASSAGES = [" ".join(part.split()) for part in (ROOT / "LICENSE").read_text().split("\n\n") if part.strip()]
PASSAGES += [" ".join(PASSAGES), "Größe", "北京是中国的首都。", "Где находится вокзал?", "ok"]
QUESTION = "What happens to my patent licence if I sue?"


def vectors(lowbit, model, *options):
    return np.float32(
        lowbit.json("embed", model, "-f", "-", "--truncate", *options, input="\n".join(PASSAGES))["embeddings"]
    )


def scores(lowbit, model, *options):
    ranked = lowbit.json("rerank", model, "-q", QUESTION, "-f", "-", "--truncate", *options, input="\n".join(PASSAGES))
    return np.float32([result["score"] for result in sorted(ranked["results"], key=lambda result: result["index"])])


def cosines(a, b):
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.mark.parametrize("name", embedders.EMBEDDERS)
def test_the_recorded_results_are_current(tmp_path, name):
    np.testing.assert_allclose(
        embedders.recorded(name), embedders.live(embedders.write_folder(tmp_path, name), name), atol=2e-5
    )


@pytest.mark.parametrize("model", PUBLISHED)
def test_published_embedder(lowbit, model):
    from sentence_transformers import SentenceTransformer

    exact = vectors(lowbit, model, *tiny.FULL_PRECISION)
    np.testing.assert_allclose(exact, SentenceTransformer(model, device="cpu").encode(PASSAGES), rtol=0, atol=1e-4)
    assert cosines(vectors(lowbit, model), exact).min() >= 0.999
    assert cosines(vectors(lowbit, model, "--weights", "q8_0"), exact).mean() >= 0.999


def test_published_reranker(lowbit, tmp_path):
    from sentence_transformers import CrossEncoder

    expected = CrossEncoder(RERANKER, device="cpu").predict([(QUESTION, passage) for passage in PASSAGES])
    np.testing.assert_allclose(scores(lowbit, RERANKER, *tiny.FULL_PRECISION), expected, rtol=0, atol=1e-3)
    assert scores(lowbit, RERANKER).argmax() == expected.argmax()
    lowbit("quantize", RERANKER, "-o", tmp_path / "own.gguf", "--weights", "keep")
    np.testing.assert_allclose(scores(lowbit, tmp_path / "own.gguf", *tiny.FULL_PRECISION), expected, rtol=0, atol=1e-3)


def test_published_models_from_llama_cpps_converter(lowbit, llama_cpp_source, tmp_path):
    for model, file in ((MINI_LM, "embedder.gguf"), (RERANKER, "reranker.gguf")):
        converter = [sys.executable, llama_cpp_source / "convert_hf_to_gguf.py", snapshot_download(model)]
        subprocess.run([*converter, "--outtype", "f32", "--outfile", tmp_path / file], check=True, capture_output=True)
    # The converter leaves out the limit of 256 tokens.
    converted = vectors(lowbit, tmp_path / "embedder.gguf", *tiny.FULL_PRECISION, "-c", 256)
    np.testing.assert_array_equal(converted, vectors(lowbit, MINI_LM, *tiny.FULL_PRECISION))
    assert "converter drops" in lowbit.fails("rerank", tmp_path / "reranker.gguf", "-q", "a", "-p", "b")


def test_tiny_embedders_from_llama_cpps_converter(lowbit, llama_cpp_source, tmp_path):
    """The converter gets a vocabulary that it can write, so these are fed tokens."""
    folders = {name: embedders.write_folder(tmp_path / name, name) for name in ("nomic", "qwen3", "embeddinggemma")}
    ids = [5 + 7 * index % 90 for index in range(100)]

    def embedding(model):
        with Server(lowbit, model, *tiny.FULL_PRECISION) as server:
            return server.post("/api/embed", {"input": ids})["embeddings"]

    expected = {name: embedding(folder) for name, folder in folders.items()}
    command = [sys.executable, convert_with_llama_cpp.__file__, llama_cpp_source, *folders.values()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    for name, folder in folders.items():
        np.testing.assert_allclose(embedding(folder / "model.gguf"), expected[name], atol=1e-6, err_msg=name)


def test_qwen3_reranker_before_and_after_llama_cpps_converter(lowbit, llama_cpp_source, tmp_path):
    """Its first folders are a chat model's, with a prompt that only the model card gives."""
    import torch

    folder, case = tmp_path / "Qwen3-Reranker-tiny", CASES["qwen3"]
    model = load_in_transformers(case, folder)
    tokenizer = tiny.tokenizer()
    tokenizer.add_tokens(["yes", "no"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "README.md").write_text("# Qwen3-Reranker")
    subprocess.run(
        [sys.executable, convert_with_llama_cpp.__file__, llama_cpp_source, folder], check=True, capture_output=True
    )
    import gguf

    template = gguf.GGUFReader(folder / "model.gguf").fields["tokenizer.chat_template.rerank"].contents()
    ids = tokenizer.encode(template.replace("{query}", "Why?").replace("{document}", "Because.")).ids
    with torch.inference_mode():
        logits = model(torch.tensor([ids])).logits[0, -1]
    expected = torch.sigmoid(logits[tokenizer.token_to_id("yes")] - logits[tokenizer.token_to_id("no")]).item()
    for source in (folder, folder / "model.gguf"):
        (result,) = lowbit.json("rerank", source, "-q", "Why?", "-p", "Because.", *tiny.FULL_PRECISION)["results"]
        assert result["score"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["llama", "phi3-window", "qwen35"])
def test_tiny_adapter_against_peft(lowbit, tmp_path, name):
    from peft import PeftModel

    settings = {"use_rslora": True, "alpha_pattern": {"down_proj": 2}}
    lora = adapters.write_adapter(tmp_path / "lora", adapters.factors(CASES[name]), **settings)
    expected = live(PeftModel.from_pretrained(load_in_transformers(CASES[name], tmp_path / "base"), lora))
    tiny.assert_close(tiny.logits(lowbit, tmp_path / "base", (*tiny.FULL_PRECISION, "--lora", lora)), expected)


def test_an_adapter_of_a_published_model_has_pefts_perplexity(lowbit, smol, llama_cpp_source, tmp_path):
    import torch
    from peft import LoraConfig, get_peft_model
    from tokenizers import Tokenizer
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    base = AutoModelForCausalLM.from_pretrained(smol, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=8, lora_alpha=4, target_modules="all-linear", init_lora_weights=False))
    model.save_pretrained(tmp_path / "peft")
    text = (ROOT / "LICENSE").read_text()
    ids = torch.tensor([Tokenizer.from_pretrained(smol).encode(text).ids[:256]])
    with torch.inference_mode():
        expected = math.exp(model.eval()(ids, labels=ids).loss)
    converter = [sys.executable, llama_cpp_source / "convert_lora_to_gguf.py", "--base", snapshot_download(smol)]
    subprocess.run(
        [*converter, tmp_path / "peft", "--outtype", "f32", "--outfile", tmp_path / "a.gguf"],
        check=True,
        capture_output=True,
    )

    def perplexity(*options):
        window = ("--text", "-", "-c", 256, "--chunks", 1)
        return lowbit.json("eval", smol, *window, *tiny.FULL_PRECISION, *options, input=text)["perplexity"]

    assert perplexity() != pytest.approx(expected, rel=0.02)
    for lora in ("peft", "a.gguf"):
        assert perplexity("--lora", tmp_path / lora) == pytest.approx(expected, rel=1e-4)


def test_the_example_answers_from_a_folder(lowbit, tmp_path):
    example = ROOT / "examples/ask_folder.py"
    assert len(example.read_text().splitlines()) < 60
    (tmp_path / "licence.txt").write_text((ROOT / "LICENSE").read_text())
    (tmp_path / "office.txt").write_text(
        "The printer is on the third floor.\n\nThe code of the bicycle shed is 7394.\n"
    )
    names = ("-a", "embedder", "-a", "reranker", "-a", "chat")
    with Server(lowbit, MINI_LM, RERANKER, "HuggingFaceTB/SmolLM2-360M-Instruct", *names) as server:
        command = [sys.executable, example, server.url, tmp_path, "What is the code of the bicycle shed?"]
        answer = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "7394" in answer and "Sources: office.txt" in answer
