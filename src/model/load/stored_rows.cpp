#include "model/load/stored_rows.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "base/memory.h"
#include "io/packed/packed_file.h"

namespace lowbit {
namespace {

constexpr size_t kPieceBytes = size_t{16} << 20;

/// Splits rows into pieces of whole heads. Each piece but the last has a multiple of `unit` rows.
std::vector<SourceRows> pieces_of(const SourceRows& rows, size_t unit) {
  unit = std::lcm(unit, std::max<size_t>(rows.interleaved_head, 1));
  const size_t step = round_up(ceil_div(kPieceBytes, rows.format().bytes_for(rows.inputs())), unit);
  std::vector<SourceRows> pieces;
  for (size_t row = 0; row < rows.count; row += step) {
    pieces.push_back(
        {rows.tensor, rows.first + row, std::min(step, rows.count - row), rows.interleaved_head, rows.ternary});
  }
  return pieces;
}

/// The inverse of SourceRows::index.
size_t row_in_tiles(const StoredMatrix& matrix, size_t source_row) {
  const size_t row = source_row - matrix.first_row;
  if (matrix.interleaved_head == 0) return row;
  const size_t in_head = row % matrix.interleaved_head;
  return row - in_head + in_head / 2 + in_head % 2 * (matrix.interleaved_head / 2);
}

void unpack_source_row(const PackedFile& file, const StoredTensor& tensor, size_t row, std::byte* blocks) {
  const StoredMatrix& stored = *std::prev(std::ranges::upper_bound(tensor.matrices, row, {}, &StoredMatrix::first_row));
  const PackedMatrix matrix{stored.format, stored.layout, stored.rows, tensor.shape.back(),
                            file.bytes(stored.blob).data()};
  matrix.unpack_row(row_in_tiles(stored, row), blocks);
}

std::span<const std::byte> gather(const Checkpoint& checkpoint, const SourceRows& rows, ThreadPool& pool,
                                  Buffer& buffer) {
  const Tensor& tensor = *rows.tensor;
  const size_t size = rows.format().bytes_for(rows.inputs());
  auto* blocks = buffer.room_for<std::byte>(rows.count * size);
  if (is_tiled(checkpoint, tensor)) {
    const PackedFile& file = *checkpoint.packed();
    const StoredTensor& stored = *checkpoint.stored(tensor);
    pool.for_each(rows.count,
                  [&](size_t row, int) { unpack_source_row(file, stored, rows.index(row), blocks + row * size); });
    for (const StoredMatrix& matrix : stored.matrices) {
      const bool was_read = matrix.first_row < rows.first + rows.count && rows.first < matrix.first_row + matrix.rows;
      if (was_read) checkpoint.release(file.bytes(matrix.blob));
    }
  } else {
    std::vector<std::byte> scratch;
    for (size_t row = 0; row < rows.count; ++row) std::memcpy(blocks + row * size, rows.read(row, scratch), size);
    checkpoint.release(tensor.bytes);
  }
  return {blocks, rows.count * size};
}

/// Calls `body` with each piece as plain rows, unpacking them first if the checkpoint has them in tiles.
template <class Body>
void for_pieces(const Checkpoint& checkpoint, const SourceRows& rows, size_t unit, ThreadPool& pool, const Body& body) {
  Buffer blocks;
  for (SourceRows piece : pieces_of(rows, unit)) {
    Tensor unpacked = *rows.tensor;
    if (is_tiled(checkpoint, *rows.tensor)) {
      unpacked.bytes = gather(checkpoint, piece, pool, blocks);
      piece = {&unpacked, 0, piece.count};
    }
    body(piece);
  }
}

}  // namespace

const StoredTensor* find_stored(const Checkpoint& checkpoint, const Tensor& tensor) {
  return checkpoint.find_tensor(tensor.name) == &tensor ? checkpoint.stored(tensor) : nullptr;
}

bool is_tiled(const Checkpoint& checkpoint, const Tensor& tensor) {
  const StoredTensor* stored = find_stored(checkpoint, tensor);
  return stored != nullptr && !stored->matrices.empty();
}

void stream_rows(const Checkpoint& checkpoint, const SourceRows& rows, ThreadPool& pool, const ByteSink& sink) {
  Buffer blocks;
  for (const SourceRows& piece : pieces_of(rows, 1)) sink(gather(checkpoint, piece, pool, blocks));
}

const Format& file_format(const Checkpoint& checkpoint, const Tensor& tensor) {
  const Format& source = *checkpoint.stored(tensor)->format;
  return tensor.format->is_ternary() && source.holds_trits() ? source : *tensor.format;
}

void stream_file_rows(const Checkpoint& checkpoint, const Tensor& tensor, ThreadPool& pool, const ByteSink& sink) {
  const SourceRows rows{&tensor, 0, tensor.rows()};
  const Format& format = file_format(checkpoint, tensor);
  if (&format == tensor.format) return stream_rows(checkpoint, rows, pool, sink);
  TernaryBlocks blocks(format, rows.inputs());
  stream_rows(checkpoint, rows, pool, [&](std::span<const std::byte> plain) { sink(blocks.raise(plain)); });
}

void stream_tiles(const Checkpoint& checkpoint, const SourceRows& rows, const PackedMatrix& matrix, ThreadPool& pool,
                  const ByteSink& sink) {
  float largest = 0;
  if (needs_largest_weight(rows, matrix)) {
    for_pieces(checkpoint, rows.whole_tensor(), 1, pool,
               [&](const SourceRows& piece) { largest = std::max(largest, largest_weight(piece, checkpoint, pool)); });
  }
  Reporter silent;
  for_pieces(checkpoint, rows, matrix.layout.tile_rows, pool, [&](const SourceRows& piece) {
    PackedMatrix part = matrix;
    part.outputs = piece.count;
    const Buffer tiles(part.bytes());
    part.tiles = tiles.data();
    const PackJob job{piece, part, tiles.data(), largest};
    pack_matrices({&job, 1}, checkpoint, pool, silent);
    sink({tiles.data(), part.bytes()});
  });
}

}  // namespace lowbit
