#pragma once

#include <cstddef>

#include "io/checkpoint.h"
#include "io/packed/packed_writer.h"
#include "model/load/packing.h"

// Moving rows between a checkpoint and a file, a piece at a time, so that memory does not grow with the model.
namespace lowbit {

/// Null unless the checkpoint is a packed file and the tensor belongs to it.
const StoredTensor* find_stored(const Checkpoint& checkpoint, const Tensor& tensor);
/// Whether a tensor lies in a packed file's tiles, and so has no `bytes`.
bool is_tiled(const Checkpoint& checkpoint, const Tensor& tensor);

/// Streams the blocks of `rows` in the order of SourceRows::index, unpacking them from tiles if need be.
void stream_rows(const Checkpoint& checkpoint, const SourceRows& rows, ThreadPool& pool, const ByteSink& sink);

/// The format in which a packed file's tensor is written to GGUF. It is the format that it runs in, except that ternary
/// rows return to their source's block format.
const Format& file_format(const Checkpoint& checkpoint, const Tensor& tensor);
/// Streams all rows of a tiled tensor in its `file_format`.
void stream_file_rows(const Checkpoint& checkpoint, const Tensor& tensor, ThreadPool& pool, const ByteSink& sink);

/// Streams the tiles of `matrix`, packed from `rows` and quantized if the formats differ.
void stream_tiles(const Checkpoint& checkpoint, const SourceRows& rows, const PackedMatrix& matrix, ThreadPool& pool,
                  const ByteSink& sink);

}  // namespace lowbit
