#include "ops/multiplier.h"

#include <algorithm>

namespace lowbit {
namespace {

/// The unit that threads share out. It is a whole number of strips in every layout.
constexpr size_t kOutputsPerItem = 32;

/// How many of the gate's results wait for the up projection's: 64 KB, well inside a second-level cache.
constexpr size_t kGatedFloats = size_t{16} * 1024;

}  // namespace

Multiplier::Multiplier(const Isa& isa, ThreadPool& pool) : rows_(isa.rows()), pool_(pool), workers_(pool.size()) {}

void Multiplier::multiply(const Matrix& x, std::initializer_list<Target> targets) {
  jobs_.clear();
  size_t items = 0;
  for (const Target& target : targets) {
    add_job(x, target.linear);
    items += ceil_div(target.y.columns, kOutputsPerItem);
  }

  pool_.for_ranges(items, [&](size_t begin, size_t end, int worker) {
    const Job* job = jobs_.data();
    size_t first_item = 0;
    for (const Target& target : targets) {
      const size_t first = (std::max(begin, first_item) - first_item) * kOutputsPerItem;
      const size_t last = std::min((std::max(end, first_item) - first_item) * kOutputsPerItem, target.y.columns);
      if (first < last) run(*job, first, target.y.column_range(first, last - first), worker);
      first_item += ceil_div(target.y.columns, kOutputsPerItem);
      ++job;
    }
  });
}

void Multiplier::multiply_gated(const Matrix& x, const Linear& gate, const Linear& up, Gate activation,
                                const Matrix& y) {
  jobs_.clear();
  add_job(x, gate);
  add_job(x, up);
  const size_t stretch = round_up(ceil_div(kGatedFloats, x.rows), kOutputsPerItem);

  pool_.for_ranges(ceil_div(y.columns, kOutputsPerItem), [&](size_t begin, size_t end, int worker) {
    const size_t last = std::min(end * kOutputsPerItem, y.columns);
    for (size_t first = begin * kOutputsPerItem; first < last; first += stretch) {
      const Matrix gates = y.column_range(first, std::min(stretch, last - first));
      const Matrix ups = matrix_in(workers_[worker].ups, x.rows, stretch).column_range(0, gates.columns);
      run(jobs_[0], first, gates, worker);
      run(jobs_[1], first, ups, worker);
      for (size_t row = 0; row < x.rows; ++row) rows_.gate(activation, ups[row], gates.columns, gates[row]);
    }
  });
}

void Multiplier::add_job(const Matrix& x, const Linear& linear) {
  const MatmulKernel& kernel = linear.kernel_for(x.rows);
  const auto twin =
      std::ranges::find_if(jobs_, [&](const Job& job) { return job.kernel->input.prepare == kernel.input.prepare; });
  if (prepared_.size() <= jobs_.size()) prepared_.resize(jobs_.size() + 1);
  const std::byte* prepared = twin != jobs_.end() ? twin->prepared : prepare(x, kernel, prepared_[jobs_.size()]);
  jobs_.push_back({&linear, &kernel, x, prepared});
}

const std::byte* Multiplier::prepare(const Matrix& x, const MatmulKernel& kernel, Buffer& buffer) {
  const InputForm& form = kernel.input;
  if (form.prepare == nullptr) return nullptr;
  const size_t token_bytes = x.columns / kernel.layout.encoding->group * form.group_bytes;
  auto* prepared = buffer.room_for<std::byte>(x.rows * token_bytes);
  pool_.for_each(ceil_div(x.rows, form.block_tokens), [&](size_t block, int /*worker*/) {
    const size_t first = block * form.block_tokens;
    const size_t tokens = std::min(form.block_tokens, x.rows - first);
    form.prepare(x[first], x.stride, tokens, x.columns, prepared + first * token_bytes);
  });
  return prepared;
}

void Multiplier::run(const Job& job, size_t first_output, const Matrix& y, int worker) {
  const PackedMatrix& weights = job.linear->weights();
  job.kernel->multiply({
      .weights = weights.strip(first_output / weights.layout.tile_rows),
      .outputs = y.columns,
      .inputs = weights.inputs,
      .tokens = y.rows,
      .x = job.x.data,
      .x_stride = job.x.stride,
      .prepared = job.prepared,
      .y = y.data,
      .y_stride = y.stride,
      .scratch = workers_[worker].scratch.data(),
  });
  const std::vector<float>& bias = job.linear->bias();
  if (bias.empty()) return;
  for (size_t row = 0; row < y.rows; ++row) rows_.add(bias.data() + first_output, y.columns, y[row]);
}

}  // namespace lowbit
