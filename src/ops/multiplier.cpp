#include "ops/multiplier.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace lowbit {
namespace {

/// How many of the gate's results wait for the up projection's: 64 KB, well inside a second-level cache.
constexpr size_t kGatedFloats = size_t{16} * 1024;

static_assert(kLoweredSpan == kFinestFold);

size_t prepared_bytes(const MatmulKernel& kernel, size_t inputs) {
  return kernel.input.token_bytes + kernel.layout.tiles(inputs) * kernel.input.tile_bytes;
}

}  // namespace

Multiplier::Multiplier(const Isa& isa, ThreadPool& pool) : rows_(isa.rows()), pool_(pool), workers_(pool.size()) {}

void Multiplier::multiply(const Matrix& x, std::initializer_list<Projection> projections) {
  jobs_.clear();
  for (const Projection& projection : projections) add_job(x, projection.linear);
  const size_t item = outputs_per_item();
  size_t items = 0;
  for (const Projection& projection : projections) items += ceil_div(projection.y.columns, item);

  pool_.for_ranges(items, [&](size_t begin, size_t end, int worker) {
    const Job* job = jobs_.data();
    size_t first_item = 0;
    for (const Projection& projection : projections) {
      const size_t first = (std::max(begin, first_item) - first_item) * item;
      const size_t last = std::min((std::max(end, first_item) - first_item) * item, projection.y.columns);
      if (first < last) run(*job, first, projection.y.column_range(first, last - first), worker);
      first_item += ceil_div(projection.y.columns, item);
      ++job;
    }
  });
}

void Multiplier::multiply_gated(const Matrix& x, const Linear& gate, const Linear& up, Gate activation,
                                const Matrix& y) {
  jobs_.clear();
  add_job(x, gate);
  add_job(x, up);
  const size_t item = outputs_per_item();
  const size_t stretch = round_up(ceil_div(kGatedFloats, x.rows), item);

  pool_.for_ranges(ceil_div(y.columns, item), [&](size_t begin, size_t end, int worker) {
    const size_t last = std::min(end * item, y.columns);
    for (size_t first = begin * item; first < last; first += stretch) {
      const Matrix gates = y.column_range(first, std::min(stretch, last - first));
      const Matrix ups = matrix_in(workers_[worker].ups, x.rows, stretch).column_range(0, gates.columns);
      run(jobs_[0], first, gates, worker);
      run(jobs_[1], first, ups, worker);
      for (size_t row = 0; row < x.rows; ++row) rows_.gate(activation, ups[row], gates.columns, gates[row]);
    }
  });
}

size_t Multiplier::outputs_per_item() const {
  // Threads must not write to the same cache line.
  size_t outputs = kFloatsPerLine;
  for (const Job& job : jobs_) outputs = std::lcm(outputs, job.kernel->layout.tile_rows);
  return outputs;
}

void Multiplier::add_job(const Matrix& x, const Linear& linear) {
  job_memory_.resize(std::max(job_memory_.size(), jobs_.size() + 1));
  JobMemory& memory = job_memory_[jobs_.size()];
  Job job{&linear, &linear.kernel_for(x.rows), x};
  const auto twin = std::ranges::find_if(jobs_, [&](const Job& other) {
    return other.linear->input() == linear.input() && other.kernel->input.prepare == job.kernel->input.prepare &&
           prepared_bytes(*other.kernel, x.columns) == prepared_bytes(*job.kernel, x.columns);
  });
  if (twin == jobs_.end()) {
    prepare(job, memory);
  } else {
    job.x = twin->x;
    job.prepared = twin->prepared;
  }
  if (const auto& branch = linear.epilogue().branch) job.reduced = reduce(x, branch->v, memory.reduced);
  jobs_.push_back(job);
}

void Multiplier::prepare(Job& job, JobMemory& memory) {
  const InputForm& form = job.kernel->input;
  const InputFormat& input = job.linear->input();
  const bool rounds = input.rounding.format != nullptr;
  const bool lowers = input.activations == Activations::lowered;
  if (form.prepare == nullptr && !rounds) return;

  const Matrix x = job.x;
  if (rounds) job.x = matrix_in(memory.rounded, x.rows, x.columns);
  const Matrix scales = lowers ? matrix_in(memory.scales, x.rows, ceil_div(x.columns, kLoweredSpan)) : Matrix{};
  const size_t token_bytes = prepared_bytes(*job.kernel, x.columns);
  auto* prepared = memory.prepared.room_for<std::byte>(x.rows * token_bytes);
  job.prepared = prepared;
  pool_.for_each(ceil_div(x.rows, form.block_tokens), [&](size_t block, int /*worker*/) {
    const size_t first = block * form.block_tokens;
    const size_t tokens = std::min(form.block_tokens, x.rows - first);
    for (size_t row = first; row < first + tokens && rounds; ++row) {
      if (lowers) {
        input.rounding.lower(x[row], x.columns, job.x[row], scales[row]);
      } else {
        input.rounding.round(x[row], x.columns, job.x[row]);
      }
    }
    if (form.prepare == nullptr) return;
    form.prepare({job.x[first], job.x.stride, tokens, x.columns, input.activations, scales[first], scales.stride},
                 prepared + first * token_bytes);
  });
}

/// V has too few rows to share out, so threads share the tokens.
Matrix Multiplier::reduce(const Matrix& x, const Linear& v, Buffer& buffer) {
  constexpr size_t kTokens = 48;
  const Matrix reduced = matrix_in(buffer, x.rows, v.weights().outputs);
  pool_.for_each(ceil_div(x.rows, kTokens), [&](size_t block, int worker) {
    const size_t first = block * kTokens;
    const size_t tokens = std::min(kTokens, x.rows - first);
    run_kernel({&v, &v.kernel_for(tokens), x.row_range(first, tokens)}, 0, reduced.row_range(first, tokens), worker);
  });
  return reduced;
}

void Multiplier::run(const Job& job, size_t first_output, const Matrix& y, int worker) {
  run_kernel(job, first_output, y, worker);
  const auto& [scale, bias, branch] = job.linear->epilogue();
  Matrix low_rank;
  if (branch) {
    low_rank = matrix_in(workers_[worker].branch, y.rows, y.columns);
    run_kernel({&branch->u, &branch->u.kernel_for(y.rows), job.reduced}, first_output, low_rank, worker);
  }
  for (size_t row = 0; row < y.rows; ++row) {
    if (scale != 1 && !job.linear->weights().format->is_ternary()) rows_.scale(y[row], scale, y.columns, y[row]);
    if (branch) rows_.add(low_rank[row], y.columns, y[row]);
    if (!bias.empty()) rows_.add(bias.data() + first_output, y.columns, y[row]);
  }
}

void Multiplier::run_kernel(const Job& job, size_t first_output, const Matrix& y, int worker) {
  const PackedMatrix& weights = job.linear->weights();
  const Layout& layout = weights.layout;
  const size_t first_strip = first_output / layout.tile_rows;
  const size_t row_scale_bytes = layout.tiles_at() - layout.unscaled().tiles_at();
  job.kernel->multiply({
      .weights = weights.strip(first_strip) + row_scale_bytes,
      .strip_bytes = layout.strip_bytes(weights.inputs),
      .outputs = y.columns,
      .inputs = weights.inputs,
      .tokens = y.rows,
      .x = job.x.data,
      .x_stride = job.x.stride,
      .activations = job.linear->input().activations,
      .prepared = job.prepared,
      .y = y.data,
      .y_stride = y.stride,
      .scratch = workers_[worker].scratch.data(),
      // Joined to the scales of ternary rows, a scale rounds as it does in the files that have only those.
      .ternary_scale = job.linear->epilogue().scale,
  });
  if (row_scale_bytes == 0) return;
  const size_t strips = layout.strips(y.columns);
  auto* scales = workers_[worker].row_scales.room_for<float>(strips * layout.tile_rows);
  for (size_t i = 0; i < strips; ++i) {
    std::memcpy(scales + i * layout.tile_rows, weights.strip(first_strip + i), row_scale_bytes);
  }
  for (size_t row = 0; row < y.rows; ++row) rows_.multiply(scales, y.columns, y[row]);
}

}  // namespace lowbit
