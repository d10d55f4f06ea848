"""Reads and edits packed files by docs/internals/packed-file.md alone, with the `gguf` and `xxhash` packages."""

import json

import gguf
import numpy as np
import xxhash
from support import tiny_models as tiny


def pack(lowbit, model, output, *options):
    lowbit("pack", model, "-o", output, "-t", 2, *options)
    return output


def logits_hash(lowbit, model, *options):
    return tiny.evaluate(lowbit, model, "-t", 1, *options, length=80)["logits_hash"]


def manifest_of(reader):
    return json.loads(reader.fields["lowbit.manifest"].contents())


def header_checksum(data, reader):
    """Where it lies, and what it should be."""
    field = reader.fields["lowbit.header_xxh3"]
    at = field.offset + sum(part.nbytes for part in field.parts[:-1])
    return at, xxhash.xxh3_64_intdigest(data[:at] + data[at + 8 : reader.data_offset])


def flip(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))


def rewrite(source, path, edit, version=1):
    """A copy with sound checksums, after `edit(manifest, blobs by name)`."""
    reader = gguf.GGUFReader(source)
    manifest = manifest_of(reader)
    blobs = {tensor.name: np.array(tensor.data).view(np.uint8) for tensor in reader.tensors}
    edit(manifest, blobs)
    out = gguf.GGUFWriter(path, "lowbit")
    out.add_custom_alignment(64)
    out.add_uint32("lowbit.version", version)
    out.add_uint64("lowbit.header_xxh3", 0)
    for entry, (name, data) in zip(manifest["blobs"], blobs.items(), strict=True):
        entry["xxh3"] = xxhash.xxh3_64_hexdigest(data)
        out.add_tensor(name, data.view(np.int8))
    out.add_string("lowbit.manifest", json.dumps(manifest))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    data = bytearray(path.read_bytes())
    at, checksum = header_checksum(data, gguf.GGUFReader(path))
    data[at : at + 8] = checksum.to_bytes(8, "little")
    path.write_bytes(data)
    return path
