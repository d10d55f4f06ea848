"""Draws the pictures of tests/data/pictures, and records what `transformers` makes of the tiny towers' chats.

After a change to the cases, run it again from the folder tests/:

    ../build/reference/bin/python -m support.recorded_pictures
"""

import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
from support import tiny_models as tiny
from support import tiny_towers as towers

FILE = towers.PICTURES.with_name("picture_logprobs.npz")
ORIENTATION_TAG = 0x112
# The first column and line of each pass of an interlaced PNG, and its steps.
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def recorded(name):
    """The prompt's ids, and the five highest log-probabilities at each token of the greedy reply."""
    with np.load(FILE) as file:
        return file[f"{name} prompt"].tolist(), file[name]


def pixels(width, height, channels=3):
    """Squares of three pixels in seeded colors, whose edges make a filter overshoot."""
    shape = (height // 3 + 1, width // 3 + 1, channels)
    colors = tiny.seeded_bytes(f"{width} {height}", int(np.prod(shape))).reshape(shape)
    return colors.repeat(3, 0).repeat(3, 1)[:height, :width]


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, lines, bits=8, is_interlaced=False):
    """An RGB file of the kinds that Pillow does not write."""
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, 2, 0, 0, is_interlaced))
    data = zlib.compress(b"".join(b"\0" + line.tobytes() for line in lines))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", data) + png_chunk(b"IEND", b"")


def draw_pictures(folder):
    from PIL import Image

    def turned(tag, order):
        exif = Image.Exif()
        exif.endian = order
        exif[ORIENTATION_TAG] = tag
        return exif

    folder.mkdir(exist_ok=True)
    for name, size in {"wide.png": (100, 45), "tall.jpg": (36, 52), "small.png": (9, 8), "thin.png": (450, 3)}.items():
        Image.fromarray(pixels(*size)).save(folder / name)
    plain = Image.fromarray(pixels(30, 21))
    Image.fromarray(pixels(30, 21, 4)).save(folder / "alpha.png")
    plain.quantize(16).save(folder / "palette.png", transparency=3)
    plain.convert("L").save(folder / "gray.png")
    plain.convert("1").save(folder / "bits.png")
    plain.save(folder / "turned.png", exif=turned(6, "<"))
    plain.convert("L").save(folder / "gray.jpg", optimize=True)
    plain.save(folder / "progressive.jpg", progressive=True)
    for tag in range(2, 9):
        plain.save(folder / f"turned{tag}.jpg", exif=turned(tag, "<>"[tag % 2]), optimize=True)
    (folder / "deep.png").write_bytes(png(30, 21, pixels(30, 21, 6), bits=16))
    passes = [line for x, y, across, down in ADAM7 for line in pixels(30, 21)[y::down, x::across]]
    (folder / "interlaced.png").write_bytes(png(30, 21, passes, is_interlaced=True))


def upright(path):
    """As `transformers` loads a picture, but with its transparency left for the processor."""
    from PIL import Image, ImageOps

    return ImageOps.exif_transpose(Image.open(path))


def prepare(folder, tower, parts):
    """The processors of Qwen3.5 and Gemma 4 need torchvision for video, so their one rule for a prompt is here."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    kind = getattr(transformers, tower.processor["image_processor_type"] + "Pil")
    resizer = kind.from_pretrained(folder)
    images = [upright(towers.PICTURES / name) for name in parts if "." in name]
    content = [{"type": "image"} if "." in name else {"type": "text", "text": name} for name in parts]
    text = tokenizer.apply_chat_template([{"role": "user", "content": content}], tokenize=False)
    if tower.config["model_type"] == "idefics3":
        processor = transformers.Idefics3Processor(resizer, tokenizer, image_seq_len=16)
        return dict(processor(text=text, images=images, return_tensors="pt", add_special_tokens=False))

    inputs = dict(resizer(images=images, return_tensors="pt"))
    if "image_grid_thw" in inputs:
        runs = ["<|image_pad|>" * int(grid.prod() // 4) for grid in inputs["image_grid_thw"]]
    else:
        runs = [f"<|image>{'<|image|>' * int(count)}<image|>" for count in inputs.pop("num_soft_tokens_per_image")]
    pieces = text.split(tower.tokens[0])
    ids = torch.tensor([tokenizer.encode("".join(a + b for a, b in zip(pieces, [*runs, ""], strict=True)))])
    return inputs | {"input_ids": ids, "mm_token_type_ids": (ids == 259).long()}


def live(folder, tower, parts):
    """As `recorded`."""
    import torch
    from transformers import AutoModelForImageTextToText

    model, report = AutoModelForImageTextToText.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"] and not report["unexpected_keys"], report
    inputs = prepare(folder, tower, parts)
    options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True, "eos_token_id": None}
    logits = model.generate(**inputs, max_new_tokens=towers.REPLY_TOKENS, **options).logits
    return inputs["input_ids"][0].tolist(), torch.cat(logits).log_softmax(-1).topk(5).values.numpy()


if __name__ == "__main__":
    draw_pictures(towers.PICTURES)
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: towers.write_folder(Path(scratch) / name, name) for name in towers.TOWERS}
        for case, (name, parts) in towers.CASES.items():
            ids, results[case] = live(folders[name], towers.TOWERS[name], parts)
            results[f"{case} prompt"] = np.array(ids, np.int16)
    np.savez_compressed(FILE, **results)
