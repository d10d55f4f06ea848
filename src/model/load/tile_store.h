#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/isa.h"
#include "model/load/packing.h"
#include "model/stack.h"

namespace lowbit {

/// Provides each matrix's tiles: mapped from a packed file if its format and layout match, or else packed in memory.
class TileStore {
 public:
  explicit TileStore(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  /// Returns the address of the matrix's tiles, which are valid after `fill`.
  const std::byte* place(const SourceRows& rows, PackedMatrix matrix, Stack& stack);
  void fill(Stack& stack, const Isa& isa, ThreadPool& pool, Reporter& reporter);

 private:
  void repack(ThreadPool& pool, Reporter& reporter) const;
  void read_ahead(Stack& stack);

  const Checkpoint& checkpoint_;
  std::vector<PackJob> from_rows_;
  std::vector<PackJob> from_tiles_;
  std::vector<std::span<const std::byte>> in_place_;
  bool has_foreign_layout_ = false;
};

/// Whether two tensors of a packed file share their tiles, as tied embeddings do.
bool share_tiles(const Checkpoint& checkpoint, const Tensor& a, const Tensor& b);

}  // namespace lowbit
