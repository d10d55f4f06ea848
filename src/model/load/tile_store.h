#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/isa.h"
#include "model/load/packing.h"
#include "model/weights.h"

namespace lowbit {

/// Gives each matrix of a model its tiles: in a packed file that has them as they are wanted, or else in memory.
class TileStore {
 public:
  explicit TileStore(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  /// Where the tiles will be, after `fill`.
  const std::byte* place(const SourceRows& rows, PackedMatrix matrix, Weights& weights);
  void fill(Weights& weights, const Isa& isa, ThreadPool& pool, Reporter& reporter);

 private:
  void repack(ThreadPool& pool, Reporter& reporter) const;
  void read_ahead(Weights& weights);

  const Checkpoint& checkpoint_;
  std::vector<PackJob> from_rows_;
  std::vector<PackJob> from_tiles_;
  std::vector<std::span<const std::byte>> in_place_;
  bool has_foreign_layout_ = false;
};

/// Whether two tensors of a packed file are one set of tiles.
bool share_tiles(const Checkpoint& checkpoint, const Tensor& a, const Tensor& b);

}  // namespace lowbit
