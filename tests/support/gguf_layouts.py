"""Converts a tiny case to GGUF with lowbit, and rewrites the file as other converters lay it out."""

import gguf
import numpy as np
from support import tiny_models as tiny


def as_gguf(lowbit, tmp_path, case, *options):
    folder = tiny.write_folder(tmp_path / "folder", case)
    lowbit("quantize", folder, "-o", tmp_path / "ours.gguf", *(options or ("--weights", "f32")))
    return tmp_path / "ours.gguf"


def rewritten(source, edit, new_architecture=None, pre_tokenizer=None):
    """`edit` gets the architecture's keys without their prefix, and the tensors, as two dicts to change."""
    reader = gguf.GGUFReader(source)
    architecture = reader.fields["general.architecture"].contents()
    fields = {key: field.contents() for key, field in reader.fields.items()}
    keys = {key.split(".", 1)[1]: value for key, value in fields.items() if key.startswith(architecture)}
    tensors = {tensor.name: np.array(tensor.data) for tensor in reader.tensors}
    edit(keys, tensors)
    architecture = new_architecture or architecture
    if pre_tokenizer:
        fields["tokenizer.ggml.pre"] = pre_tokenizer

    out = gguf.GGUFWriter(source.with_name("theirs.gguf"), architecture)
    kept = {key: value for key, value in fields.items() if key.startswith("tokenizer.")}
    for key, value in (kept | {f"{architecture}.{key}": value for key, value in keys.items()}).items():
        out.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, values in tensors.items():
        out.add_tensor(name, values)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return source.with_name("theirs.gguf")
