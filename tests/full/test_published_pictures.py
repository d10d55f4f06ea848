"""SmolVLM-256M-Instruct against `transformers`, and the tiny towers as llama.cpp's converter writes them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from support import tiny_models as tiny
from support import tiny_towers as towers
from support.recorded_pictures import ORIENTATION_TAG, recorded, upright
from support.servers import Server

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTION = "Describe this picture."
REPLY_TOKENS = 24
PICTURES = ["sign.png", "shapes.jpg", "bars.png", "phone.jpg", "sunset.jpg"]


def draw(path):
    """Most are long and narrow, which makes five tiles of the seventeen that a square has."""
    from PIL import Image, ImageDraw, ImageFont

    sizes = {"sign": (640, 150), "shapes": (900, 400), "bars": (201, 803), "phone": (3000, 700), "sunset": (500, 121)}
    image = Image.new("RGBA" if path.stem == "bars" else "RGB", sizes[path.stem], (255, 255, 255, 0))
    pen = ImageDraw.Draw(image)
    exif = Image.Exif()
    if path.stem == "sign":
        pen.text((30, 30), "OPEN AT 9", "navy", ImageFont.load_default(90))
    elif path.stem == "shapes":
        pen.ellipse((60, 60, 340, 340), "red")
        pen.rectangle((520, 80, 780, 330), "green")
    elif path.stem == "bars":
        for index, color in enumerate(("orange", "purple", "teal")):
            pen.rectangle((20 + 60 * index, 600 - 250 * index, 60 + 60 * index, 780), color)
    elif path.stem == "phone":
        pen.text((200, 100), "Hello there", "black", ImageFont.load_default(420))
        image = image.transpose(Image.Transpose.ROTATE_90)
        exif[ORIENTATION_TAG] = 6
    else:
        sky = np.linspace((40, 60, 200), (255, 140, 30), 121).astype(np.uint8)
        image.paste(Image.fromarray(sky[:, None].repeat(500, 1)))
        pen.ellipse((210, 70, 290, 150), "yellow")
    image.save(path, exif=exif)
    return path


@pytest.fixture(scope="module")
def folder():
    return snapshot_download(SMOLVLM, allow_patterns=["*.json", "*.safetensors"])


@pytest.fixture(scope="module")
def reference(folder):
    import torch
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(folder, backend="pil")
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)

    def generate(path):
        content = [{"type": "image"}, {"type": "text", "text": QUESTION}]
        text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = processor(text=text, images=[upright(path)], return_tensors="pt")
        ids = model.generate(**inputs, do_sample=False, max_new_tokens=REPLY_TOKENS)[0].tolist()
        prompt = inputs["input_ids"][0].tolist()
        return prompt, [id for id in ids[len(prompt) :] if id != model.generation_config.eos_token_id]

    return generate, processor.image_token_id


@pytest.mark.parametrize("name", PICTURES)
def test_greedy_answers_equal_transformers(lowbit, folder, reference, name, tmp_path):
    generate, row_token = reference
    prompt, reply = generate(draw(tmp_path / name))
    flags = ("--temp", 0, "-n", REPLY_TOKENS, *tiny.FULL_PRECISION)
    result = lowbit.json("run", folder, "--image", tmp_path / name, "-p", QUESTION, *flags)
    assert [row_token if id < 0 else id for id in result["prompt_ids"]] == prompt
    assert result["ids"] == reply and len(reply) >= 3, result["text"]


@pytest.mark.parametrize("name", towers.TOWERS)
def test_the_converters_mmproj(lowbit, llama_cpp_source, name, tmp_path):
    """GGUF states no limits on a picture's size and no padding token, so the folder is given the defaults."""
    folder = towers.write_folder(tmp_path / name, name)
    settings = folder / "preprocessor_config.json"
    settings.write_text(settings.read_text().replace('tokens": 70', 'tokens": 280').replace("3840", str(4096 * 64)))
    config = folder / "config.json"
    config.write_text(config.read_text().replace('"pad_token_id": 5', '"pad_token_id": 0'))
    converter = Path(llama_cpp_source) / "convert_hf_to_gguf.py"
    mmproj = tmp_path / "mmproj.gguf"
    subprocess.run([sys.executable, converter, folder, "--mmproj", "--outtype", "f32", "--outfile", mmproj], check=True)
    lowbit("pack", folder, "-o", tmp_path / "text.lowbit", "--weights", "keep")
    lowbit("unpack", tmp_path / "text.lowbit", "-o", tmp_path / "text.gguf")
    results = []
    for model in folder, tmp_path / "text.gguf":
        with Server(lowbit, model, *tiny.FULL_PRECISION) as server:
            results.append(towers.likeliest(server, towers.CHATS["two"]))
    tiny.assert_close(results[1], results[0])
    if not name.startswith("gemma4"):
        tiny.assert_close(results[1], recorded(f"{name} two")[1])
