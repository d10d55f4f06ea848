#include "model/load/packing.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/memory.h"
#include "base/option_names.h"
#include "formats/catalog.h"
#include "formats/rounding.h"
#include "io/printable.h"

namespace lowbit {
namespace {

constexpr size_t kBatchBytes = size_t{2} << 20;

/// Whole strips of one matrix.
struct Batch {
  const PackJob* job;
  Rounding rounding;
  size_t begin;
  size_t end;

  std::span<const std::byte> source_bytes() const { return job->source.bytes_under(begin, end); }
};

/// Rounding an ordinary model to ternary destroys it, so the quantized row must decode to its original values.
void check_trits(const PackJob& job, std::span<const float> values, const std::byte* blocks) {
  std::vector<float> decoded(values.size());
  job.matrix.format->decode(blocks, decoded.size(), decoded.data());
  // The allowance is for a scale that f16 cannot hold exactly.
  const auto is_close = [](float value, float trit) { return std::abs(value - trit) <= 0x1p-10F * std::abs(value); };
  if (std::ranges::equal(values, decoded, is_close)) return;
  fail(
      "tensor '{}' does not fit {}: a model that was not trained with such ternary or 1-bit weights turns to noise "
      "when rounded to them; use {} or a model like BitNet",
      printable(job.source.tensor->name), job.matrix.format->name, option_setting("weights", "q4_0"));
}

void decode_finite_row(const SourceRows& rows, size_t row, std::span<float> values) {
  std::vector<std::byte> scratch;
  rows.format().decode(rows.read(row, scratch), values.size(), values.data());
  if (!std::isfinite(largest_magnitude(values.data(), values.size()))) fail_not_finite(rows, row);
}

void pack_batch(const Batch& batch) {
  const SourceRows& source = batch.job->source;
  const PackedMatrix& matrix = batch.job->matrix;
  std::vector<std::byte> blocks(matrix.format->bytes_for(matrix.inputs));
  if (&source.format() == matrix.format) {
    for (size_t row = batch.begin; row < batch.end; ++row) {
      if (!pack_row(matrix, row, source.read(row, blocks), batch.job->tiles)) fail_not_finite(source, row);
    }
    return;
  }
  std::vector<float> values(matrix.inputs);
  for (size_t row = batch.begin; row < batch.end; ++row) {
    decode_finite_row(source, row, values);
    batch.rounding.encode(values.data(), values.size(), blocks.data());
    if (matrix.format->holds_trits()) check_trits(*batch.job, values, blocks.data());
    pack_row(matrix, row, blocks.data(), batch.job->tiles);
  }
}

}  // namespace

void fail_not_finite(const SourceRows& rows, size_t row) {
  fail("row {} of tensor '{}' holds a NaN or an infinity; the checkpoint is damaged, so download it again",
       rows.index(row), printable(rows.tensor->name));
}

bool needs_largest_weight(const SourceRows& rows, const PackedMatrix& matrix) {
  return matrix.format->scales_whole_tensors() && matrix.format != &rows.format();
}

float largest_weight(const SourceRows& rows, const Checkpoint& checkpoint, ThreadPool& pool) {
  const size_t batch = ceil_div(kBatchBytes, rows.format().bytes_for(rows.inputs()));
  std::vector<float> largest(ceil_div(rows.count, batch));
  pool.for_each(largest.size(), [&](size_t index, int /*worker*/) {
    const size_t end = std::min((index + 1) * batch, rows.count);
    std::vector<float> values(rows.inputs());
    for (size_t row = index * batch; row < end; ++row) {
      decode_finite_row(rows, row, values);
      largest[index] = std::max(largest[index], largest_magnitude(values.data(), values.size()));
    }
    checkpoint.release(rows.bytes_under(index * batch, end));
  });
  return largest_magnitude(largest.data(), largest.size());
}

size_t SourceRows::index(size_t row) const {
  if (interleaved_head == 0) return first + row;
  const size_t in_head = row % interleaved_head;
  const size_t pairs = interleaved_head / 2;
  return first + (row - in_head) + 2 * (in_head % pairs) + in_head / pairs;
}

SourceRows SourceRows::whole_tensor() const {
  if (tensor->shape.size() > 2) return *this;
  // Packed ternary tensors are never fused, and have fewer stored rows than logical ones.
  return {tensor, 0, std::max(tensor->shape[0], count), 0, ternary};
}

const Format& SourceRows::format() const {
  return ternary ? formats::kTernary : *tensor->format;
}

const std::byte* SourceRows::read(size_t row, std::vector<std::byte>& scratch) const {
  const size_t row_bytes = format().bytes_for(inputs());
  if (!ternary && !tensor->gather_row) return &tensor->bytes[index(row) * row_bytes];
  scratch.resize(row_bytes);
  if (!ternary) {
    tensor->gather_row(index(row), scratch.data());
  } else if (!ternary->read(index(row), scratch)) {
    fail(
        "row {} of tensor '{}' is not -1, 0 and +1 times a finite scale; the checkpoint is damaged, so download it "
        "again",
        index(row), printable(tensor->name));
  }
  return scratch.data();
}

std::span<const std::byte> SourceRows::bytes_under(size_t begin, size_t end) const {
  if (ternary) return ternary->bytes_under(first + begin, end - begin);
  const size_t row_bytes = tensor->gather_row ? tensor->bytes.size() / tensor->rows() : format().bytes_for(inputs());
  return tensor->bytes.subspan((first + begin) * row_bytes, (end - begin) * row_bytes);
}

void pack_matrices(std::span<const PackJob> jobs, const Checkpoint& checkpoint, ThreadPool& pool, Reporter& reporter) {
  std::vector<Batch> batches;
  uint64_t total = 0;
  for (const PackJob& job : jobs) {
    const size_t rows =
        round_up(ceil_div(kBatchBytes, job.source.format().bytes_for(job.matrix.inputs)), job.matrix.layout.tile_rows);
    const bool scans = !job.largest && needs_largest_weight(job.source, job.matrix);
    const float largest = scans ? largest_weight(job.source.whole_tensor(), checkpoint, pool) : job.largest.value_or(0);
    const Rounding rounding = Rounding::of_tensor(*job.matrix.format, largest);
    for (size_t row = 0; row < job.source.count; row += rows) {
      batches.push_back({&job, rounding, row, std::min(row + rows, job.source.count)});
      total += batches.back().source_bytes().size();
    }
  }

  constexpr std::string_view kTask = "packing weights";
  std::atomic<uint64_t> done = 0;
  pool.for_each(batches.size(), [&](size_t index, int worker) {
    pack_batch(batches[index]);
    checkpoint.release(batches[index].source_bytes());
    const uint64_t so_far = done += batches[index].source_bytes().size();
    // Only the calling thread may use the reporter.
    if (worker == 0 && so_far < total) reporter.progress(kTask, so_far, total);
  });
  reporter.progress(kTask, total, total);
}

}  // namespace lowbit
