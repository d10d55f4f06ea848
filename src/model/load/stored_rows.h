#pragma once

#include <cstddef>

#include "io/checkpoint.h"
#include "io/packed/packed_writer.h"
#include "model/load/packing.h"

// Moving rows between a checkpoint and a file, a piece at a time, so that memory does not grow with the model.
namespace lowbit {

/// Null unless the checkpoint is a packed file and the tensor is its own.
const StoredTensor* find_stored(const Checkpoint& checkpoint, const Tensor& tensor);
/// Whether a tensor lies in a packed file's tiles, and so has no `bytes`.
bool is_tiled(const Checkpoint& checkpoint, const Tensor& tensor);

/// The blocks of `rows`, in the order of its `index`, wherever the checkpoint keeps them.
void stream_rows(const Checkpoint& checkpoint, const SourceRows& rows, ThreadPool& pool, const ByteSink& sink);

/// The format in which a packed file's tensor goes back into a GGUF file: the one that it runs in, except that ternary
/// rows are raised to the blocks that they were lowered from.
const Format& file_format(const Checkpoint& checkpoint, const Tensor& tensor);
/// All the rows of a tiled tensor, in that format.
void stream_file_rows(const Checkpoint& checkpoint, const Tensor& tensor, ThreadPool& pool, const ByteSink& sink);

/// The tiles of `matrix`, made from `rows` and quantized if the formats differ.
void stream_tiles(const Checkpoint& checkpoint, const SourceRows& rows, const PackedMatrix& matrix, ThreadPool& pool,
                  const ByteSink& sink);

}  // namespace lowbit
