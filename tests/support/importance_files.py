"""Importance matrices as llama-imatrix writes them: GGUF, or the older form if the name ends in .dat."""

import struct

import gguf
import numpy as np


def write_importance(path, entries):
    if path.suffix == ".dat":
        parts = (
            struct.pack(f"<i{len(name)}sii", len(name), name.encode(), 1, len(values)) + values.tobytes()
            for name, values in entries.items()
        )
        path.write_bytes(struct.pack("<i", len(entries)) + b"".join(parts))
        return path
    writer = gguf.GGUFWriter(path, "")
    writer.add_type("imatrix")
    for name, values in entries.items():
        writer.add_tensor(f"{name}.in_sum2", values[None])
        writer.add_tensor(f"{name}.counts", np.ones((1, 1), "f"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
