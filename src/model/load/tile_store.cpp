#include "model/load/tile_store.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/memory_budget.h"
#include "io/packed/packed_file.h"
#include "io/printable.h"
#include "model/load/stored_rows.h"

namespace lowbit {

const std::byte* TileStore::place(const SourceRows& rows, PackedMatrix matrix, Stack& stack) {
  const bool tiled = is_tiled(checkpoint_, *rows.tensor);
  if (tiled && rows.tensor->format == matrix.format) {
    for (const StoredMatrix& stored : checkpoint_.stored(*rows.tensor)->matrices) {
      if (stored ==
          StoredMatrix{rows.first, rows.count, rows.interleaved_head, matrix.format, matrix.layout, stored.blob}) {
        return in_place_.emplace_back(checkpoint_.packed()->bytes(stored.blob)).data();
      }
    }
    // Give no notice for a ternary kernel that the user named, since packing again would not produce its layout.
    if (matrix.layout.encoding == matrix.format->encoding) has_foreign_layout_ = true;
  }
  std::byte* tiles = stack.memory.allocate(matrix.bytes()).data();
  matrix.tiles = tiles;
  (tiled ? from_tiles_ : from_rows_).push_back({rows, matrix, tiles});
  return tiles;
}

void TileStore::fill(Stack& stack, const Isa& isa, ThreadPool& pool, Reporter& reporter) {
  if (has_foreign_layout_) {
    reporter.notice(fmt::format(
        "{0} was packed for {1}, so it is repacked in memory at every start; to fix that, run: lowbit pack '{0}' -o "
        "'{0}' --target {2}",
        checkpoint_.path().string(), printable(checkpoint_.packed()->manifest().target), isa.name));
  }
  if (!from_rows_.empty()) pack_matrices(from_rows_, checkpoint_, pool, reporter);
  repack(pool, reporter);
  if (!in_place_.empty()) read_ahead(stack);
}

void TileStore::repack(ThreadPool& pool, Reporter& reporter) const {
  uint64_t total = 0;
  for (const PackJob& job : from_tiles_) total += job.matrix.bytes();
  uint64_t done = 0;
  for (const PackJob& job : from_tiles_) {
    std::byte* next = job.tiles;
    stream_tiles(checkpoint_, job.source, job.matrix, pool, [&](std::span<const std::byte> tiles) {
      next = std::ranges::copy(tiles, next).out;
      reporter.progress("repacking weights", done += tiles.size(), total);
    });
  }
}

void TileStore::read_ahead(Stack& stack) {
  // Unless it is tied to the head, only a few rows of the embedding table are ever read.
  if (stack.embedding.tiles != stack.head.exact.weights().tiles) {
    std::erase_if(in_place_, [&](auto part) { return part.data() == stack.embedding.tiles; });
  }
  if (const auto* table =
          stack.layer_embeddings ? std::get_if<PackedMatrix>(&stack.layer_embeddings->table) : nullptr) {
    std::erase_if(in_place_, [&](auto part) { return part.data() == table->tiles; });
  }
  // If the weights do not all fit in memory, reading ahead would evict those in use. An MoE step needs only some.
  double bytes = 0;
  for (const auto part : in_place_) bytes += static_cast<double>(part.size());
  if (bytes > available_memory()) in_place_.clear();
  // The file is in the order of use.
  std::ranges::sort(in_place_, {}, [](auto part) { return part.data(); });
  stack.mapping = std::make_unique<ReadAhead>(checkpoint_.packed()->mapping(), std::move(in_place_));
  stack.verifier = checkpoint_.packed()->verifier();
}

bool share_tiles(const Checkpoint& checkpoint, const Tensor& a, const Tensor& b) {
  return is_tiled(checkpoint, a) && checkpoint.stored(a)->matrices == checkpoint.stored(b)->matrices;
}

}  // namespace lowbit
