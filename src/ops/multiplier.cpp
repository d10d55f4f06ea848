#include "ops/multiplier.h"

#include <algorithm>
#include <numeric>

namespace lowbit {
namespace {

/// How many of the gate's results wait for the up projection's: 64 KB, well inside a second-level cache.
constexpr size_t kGatedFloats = size_t{16} * 1024;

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
  Job job{&linear, &linear.kernel_for(x.rows), x, nullptr};
  const auto twin = std::ranges::find_if(jobs_, [&](const Job& other) {
    return other.kernel->input.prepare == job.kernel->input.prepare &&
           other.linear->activations() == linear.activations();
  });
  if (prepared_.size() <= jobs_.size()) prepared_.resize(jobs_.size() + 1);
  job.prepared = twin != jobs_.end() ? twin->prepared : prepare(job, prepared_[jobs_.size()]);
  jobs_.push_back(job);
}

const std::byte* Multiplier::prepare(const Job& job, Buffer& buffer) {
  const InputForm& form = job.kernel->input;
  const Matrix& x = job.x;
  if (form.prepare == nullptr) return nullptr;
  const size_t token_bytes = form.token_bytes + job.kernel->layout.tiles(x.columns) * form.tile_bytes;
  auto* prepared = buffer.room_for<std::byte>(x.rows * token_bytes);
  pool_.for_each(ceil_div(x.rows, form.block_tokens), [&](size_t block, int /*worker*/) {
    const size_t first = block * form.block_tokens;
    const size_t tokens = std::min(form.block_tokens, x.rows - first);
    form.prepare({x[first], x.stride, tokens, x.columns, job.linear->activations()}, prepared + first * token_bytes);
  });
  return prepared;
}

void Multiplier::run(const Job& job, size_t first_output, const Matrix& y, int worker) {
  const PackedMatrix& weights = job.linear->weights();
  const auto& [scale, bias] = job.linear->epilogue();
  // Joined to the scales of ternary rows, a scale rounds as it does in the files that have only those.
  const bool scales_rows = weights.format->is_ternary();
  job.kernel->multiply({
      .weights = weights.strip(first_output / weights.layout.tile_rows),
      .outputs = y.columns,
      .inputs = weights.inputs,
      .tokens = y.rows,
      .x = job.x.data,
      .x_stride = job.x.stride,
      .activations = job.linear->activations(),
      .prepared = job.prepared,
      .y = y.data,
      .y_stride = y.stride,
      .scratch = workers_[worker].scratch.data(),
      .ternary_scale = scales_rows ? scale : 1,
  });
  for (size_t row = 0; row < y.rows; ++row) {
    if (scale != 1 && !scales_rows) rows_.scale(y[row], scale, y.columns, y[row]);
    if (!bias.empty()) rows_.add(bias.data() + first_output, y.columns, y[row]);
  }
}

}  // namespace lowbit
