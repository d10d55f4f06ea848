#include "model/packing.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "base/error.h"
#include "base/memory.h"

namespace lowbit {
namespace {

constexpr size_t kBatchBytes = size_t{2} << 20;

/// Whole strips of one matrix.
struct Batch {
  const PackJob* job;
  size_t begin;
  size_t end;

  std::span<const std::byte> source_bytes() const {
    const size_t row_bytes = job->source.bytes(0).size();
    return job->source.tensor->bytes.subspan((job->source.first + begin) * row_bytes, (end - begin) * row_bytes);
  }
};

bool all_finite(std::span<const float> values) {
  uint32_t largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<uint32_t>(value) & 0x7FFFFFFF);
  return largest < 0x7F800000;
}

void pack_batch(const Batch& batch) {
  const auto& [source, matrix, tiles] = *batch.job;
  const Format& from = *source.tensor->format;
  if (&from == matrix.format) {
    for (size_t row = batch.begin; row < batch.end; ++row) pack_row(matrix, row, source.bytes(row).data(), tiles);
    return;
  }
  std::vector<float> values(matrix.inputs);
  std::vector<std::byte> blocks(matrix.format->bytes_for(matrix.inputs));
  for (size_t row = batch.begin; row < batch.end; ++row) {
    from.decode(source.bytes(row).data(), values.size(), values.data());
    if (!all_finite(values)) {
      fail("row {} of tensor '{}' holds a NaN or an infinity; the checkpoint is damaged, so download it again",
           source.index(row), source.tensor->name);
    }
    matrix.format->encode(values.data(), values.size(), blocks.data());
    pack_row(matrix, row, blocks.data(), tiles);
  }
}

}  // namespace

size_t SourceRows::index(size_t row) const {
  if (interleaved_head == 0) return first + row;
  const size_t in_head = row % interleaved_head;
  const size_t pairs = interleaved_head / 2;
  return first + (row - in_head) + 2 * (in_head % pairs) + in_head / pairs;
}

std::span<const std::byte> SourceRows::bytes(size_t row) const {
  const size_t row_bytes = tensor->format->bytes_for(tensor->shape.back());
  return tensor->bytes.subspan(index(row) * row_bytes, row_bytes);
}

void pack_matrices(std::span<const PackJob> jobs, const Checkpoint& checkpoint, ThreadPool& pool, Reporter& reporter) {
  std::vector<Batch> batches;
  uint64_t total = 0;
  for (const PackJob& job : jobs) {
    const size_t rows = round_up(ceil_div(kBatchBytes, job.source.bytes(0).size()), job.matrix.layout.tile_rows);
    for (size_t row = 0; row < job.source.count; row += rows) {
      batches.push_back({&job, row, std::min(row + rows, job.source.count)});
      total += batches.back().source_bytes().size();
    }
  }

  constexpr std::string_view kTask = "packing weights";
  std::atomic<uint64_t> done = 0;
  pool.for_each(batches.size(), [&](size_t index, int worker) {
    pack_batch(batches[index]);
    checkpoint.release(batches[index].source_bytes());
    const uint64_t so_far = done += batches[index].source_bytes().size();
    // A reporter hears from the calling thread alone.
    if (worker == 0 && so_far < total) reporter.progress(kTask, so_far, total);
  });
  reporter.progress(kTask, total, total);
}

}  // namespace lowbit
