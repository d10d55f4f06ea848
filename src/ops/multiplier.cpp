#include "ops/multiplier.h"

#include <algorithm>
#include <numeric>

namespace lowbit {
namespace {

/// How many of the gate's results wait for the up projection's: 64 KB, well inside a second-level cache.
constexpr size_t kGatedFloats = size_t{16} * 1024;

}  // namespace

Multiplier::Multiplier(const Isa& isa, ThreadPool& pool) : rows_(isa.rows()), pool_(pool), matrix_unit_(pool.size()) {
  for (int worker = 0; worker < pool.size(); ++worker) workers_.push_back({KernelCaller(rows_)});
}

template <class Compute>
void Multiplier::run_jobs(const Matrix& x, const Compute& compute) {
  MatrixUnit::Shape shape{.inputs = x.columns, .tokens = x.rows};
  for (const Job& job : jobs_) {
    shape.outputs += job.linear->weights().outputs;
    if (shape.kernel == nullptr) shape.kernel = job.linear->matrix_kernel_for(x.rows);
  }
  matrix_unit_.run(shape, [&](bool uses_matrix_unit) {
    busy_preparers_ = 0;
    reduced_.resize(std::max(reduced_.size(), jobs_.size()));
    for (size_t index = 0; index < jobs_.size(); ++index) prepare_job(index, x, uses_matrix_unit);
    compute(outputs_per_item());
  });
}

void Multiplier::multiply(const Matrix& x, std::initializer_list<Projection> projections) {
  jobs_.clear();
  for (const Projection& projection : projections) jobs_.push_back({&projection.linear});
  run_jobs(x, [&](size_t item) {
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
  });
}

void Multiplier::multiply_gated(const Matrix& x, const Linear& gate, const Linear& up, Gate activation,
                                const Matrix& y) {
  jobs_ = {{&gate}, {&up}};
  run_jobs(x, [&](size_t item) {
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
  });
}

size_t Multiplier::outputs_per_item() const {
  // Threads must not write to the same cache line.
  size_t outputs = kFloatsPerLine;
  for (const Job& job : jobs_) {
    outputs = std::lcm(outputs, job.linear->weights().layout.tile_rows);
    if (job.matrix_input.kernel != nullptr) outputs = std::lcm(outputs, kMatrixUnitOutputs);
  }
  return outputs;
}

void Multiplier::prepare_job(size_t index, const Matrix& x, bool uses_matrix_unit) {
  Job& job = jobs_[index];
  const Linear& linear = *job.linear;
  const MatmulKernel* matrix_kernel = uses_matrix_unit ? linear.matrix_kernel_for(x.rows) : nullptr;
  if (matrix_kernel != nullptr) job.matrix_input = prepare(x, linear.input(), *matrix_kernel);
  if (matrix_kernel == nullptr || matrix_unit_.seats() < pool_.active()) {
    job.input = prepare(x, linear.input(), linear.kernel_for(x.rows));
  }
  if (const auto& branch = linear.epilogue().branch) job.reduced = reduce(x, branch->v, reduced_[index]);
}

KernelInput Multiplier::prepare(const Matrix& x, const InputFormat& format, const MatmulKernel& kernel) {
  for (size_t i = 0; i < busy_preparers_; ++i) {
    if (const auto shared = preparers_[i].share_with(format, kernel)) return *shared;
  }
  preparers_.resize(std::max(preparers_.size(), busy_preparers_ + 1));
  InputPreparer& preparer = preparers_[busy_preparers_++];
  const KernelInput input = preparer.start(format, kernel, x);
  pool_.for_each(preparer.blocks(), [&](size_t block, int /*worker*/) { preparer.prepare(block); });
  return input;
}

/// V has too few rows to share out, so threads share the tokens.
Matrix Multiplier::reduce(const Matrix& x, const Linear& v, Buffer& buffer) {
  constexpr size_t kTokens = 48;
  const Matrix reduced = matrix_in(buffer, x.rows, v.weights().outputs);
  pool_.for_each(ceil_div(x.rows, kTokens), [&](size_t block, int worker) {
    const size_t first = block * kTokens;
    const size_t tokens = std::min(kTokens, x.rows - first);
    run_factor(v, x.row_range(first, tokens), 0, reduced.row_range(first, tokens), worker);
  });
  return reduced;
}

void Multiplier::run(const Job& job, size_t first_output, const Matrix& y, int worker) {
  const auto& [scale, bias, branch] = job.linear->epilogue();
  const bool has_seat = job.matrix_input.kernel != nullptr && worker < matrix_unit_.seats();
  workers_[worker].caller.multiply(job.linear->weights(), scale, has_seat ? job.matrix_input : job.input, first_output,
                                   y);
  if (branch) {
    const Matrix low_rank = matrix_in(workers_[worker].branch, y.rows, y.columns);
    run_factor(branch->u, job.reduced, first_output, low_rank, worker);
    for (size_t row = 0; row < y.rows; ++row) rows_.add(low_rank[row], y.columns, y[row]);
  }
  for (size_t row = 0; row < y.rows && !bias.empty(); ++row) rows_.add(bias.data() + first_output, y.columns, y[row]);
}

void Multiplier::run_factor(const Linear& factor, const Matrix& x, size_t first_output, const Matrix& y, int worker) {
  const KernelInput input{.kernel = &factor.kernel_for(x.rows), .x = x};
  workers_[worker].caller.multiply(factor.weights(), 1, input, first_output, y);
}

}  // namespace lowbit
