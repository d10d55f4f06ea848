#include "ops/multiplier.h"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

namespace lowbit {
namespace {

/// How many of the gate's results wait for the up projection's: 64 KB, well inside a second-level cache.
constexpr size_t kGatedFloats = size_t{16} * 1024;

/// A cluster of about this many cores shares a matrix unit, such as SME's, and one core is enough to keep it busy. The
/// others go on with their vector kernels.
constexpr int kCoresPerMatrixUnit = 4;

/// Where the outputs give each thread fewer items than this, the tokens are shared out too.
constexpr size_t kItemsPerThread = 4;

int matrix_unit_seats(const ThreadPool& pool) {
  return (pool.size() + kCoresPerMatrixUnit - 1) / kCoresPerMatrixUnit;
}

}  // namespace

Multiplier::Multiplier(const Isa& isa, ThreadPool& pool, Autotuner* autotuner)
    : rows_(isa.rows()), pool_(pool), autotuner_(autotuner != nullptr ? *autotuner : idle_autotuner_) {
  for (int worker = 0; worker < pool.size(); ++worker) workers_.push_back({KernelCaller(rows_)});
}

const KernelRace& Multiplier::race_for(const Linear& linear, size_t tokens) {
  const MatmulKernel& first = linear.kernel_for(1);
  const BatchSizeBucket token_class(tokens);
  const std::pair key{&first, token_class.least};
  if (const auto found = races_.find(key); found != races_.end()) return found->second;
  const std::string name = fmt::format("{} from {} {}, {}, {} threads", first.layout.encoding->name, first.isa,
                                       first.name, token_class.name(), pool_.size());
  return races_.try_emplace(key, autotuner_, name, kernel_choices(linear, token_class, autotuner_.options()))
      .first->second;
}

Matrix Multiplier::input_for(const Linear& linear, const Matrix& x) {
  jobs_.assign(1, {&linear, x});
  rotate_inputs();
  return jobs_.front().x;
}

void Multiplier::rotate_inputs() {
  rows_to_rotate_.clear();
  const InputRotation* last = nullptr;
  Matrix source;
  Matrix rotated;
  size_t buffers = 0;
  size_t most_rows = 0;
  for (Job& job : jobs_) {
    const InputRotation* rotation = job.linear->weights().rotation.get();
    if (rotation == nullptr) continue;
    if (rotation != last || job.x.data != source.data || job.x.rows != source.rows) {
      last = rotation;
      source = job.x;
      if (buffers == rotated_.size()) rotated_.emplace_back();
      rotated = matrix_in(rotated_[buffers++], source.rows, source.columns);
      for (size_t row = 0; row < source.rows; ++row) rows_to_rotate_.push_back({rotation, source[row], rotated[row]});
      most_rows = std::max(most_rows, source.rows);
    }
    job.x = rotated;
  }
  if (rows_to_rotate_.empty()) return;
  const auto rotate_row = [&](size_t index, int /*worker*/) {
    const RowToRotate& row = rows_to_rotate_[index];
    row.rotation->apply(row.x, row.rotated);
  };
  pool_.for_each(rows_to_rotate_.size(), rotate_row, most_rows <= kMostRowsAlone ? rows_to_rotate_.size() : 1);
}

void Multiplier::reduce_adapted(std::span<const AdaptedRows> adapted) {
  adapted_.clear();
  for (const auto& [first, count, branches] : adapted) {
    for (size_t index = 0; index < branches.size(); ++index) {
      if (branches[index] == nullptr) continue;
      if (adapted_.size() == adapted_memory_.size()) adapted_memory_.emplace_back();
      const Matrix reduced =
          reduce(jobs_[index].x.row_range(first, count), branches[index]->v, adapted_memory_[adapted_.size()]);
      adapted_.push_back({&jobs_[index], first, branches[index].get(), reduced});
    }
  }
}

/// The loop is timed for the first job's race. Jobs in other layouts, or with other numbers of rows, take the leaders
/// of their own races.
template <class Compute>
void Multiplier::run_jobs(std::span<const AdaptedRows> adapted, const Compute& compute) {
  reduce_adapted(adapted);
  rotate_inputs();
  const Matrix& x = jobs_.front().x;
  size_t bytes = 0;
  for (const Job& job : jobs_) bytes += job.linear->weights().bytes();
  const KernelRace& timed = race_for(*jobs_.front().linear, x.rows);
  const auto run_with = [&](const KernelChoice& choice) {
    busy_preparers_ = 0;
    outputs_per_item_ = kFloatsPerLine;
    reduced_.resize(std::max(reduced_.size(), jobs_.size()));
    for (size_t index = 0; index < jobs_.size(); ++index) {
      const KernelRace& own = index == 0 ? timed : race_for(*jobs_[index].linear, jobs_[index].x.rows);
      start_job(index, &own == &timed ? choice : own.leader());
    }
    prepare_inputs();
    compute();
  };
  // Uneven groups differ from one call to the next, so their times cannot be compared.
  if (std::ranges::any_of(jobs_, [&](const Job& job) { return job.x.rows != x.rows; })) return run_with(timed.leader());
  timed.run(shape_key({bytes, x.columns, x.rows, static_cast<size_t>(pool_.active())}), bytes, run_with);
}

template <class Body>
void Multiplier::for_pieces(size_t tokens, size_t outputs, const Body& body) {
  const size_t item = outputs_per_item_;
  const size_t items = ceil_div(outputs, item);
  const size_t wanted_parts = ceil_div(kItemsPerThread * static_cast<size_t>(pool_.active()), items);
  const size_t part_tokens = round_up(ceil_div(tokens, pool_.active() > 1 ? wanted_parts : 1), kTokensInWholeBlocks);
  pool_.for_ranges(ceil_div(tokens, part_tokens) * items, [&](size_t begin, size_t end, int worker) {
    for (size_t count = 0; begin < end; begin += count) {
      const size_t first_token = begin / items * part_tokens;
      const size_t first_output = begin % items * item;
      count = std::min(end - begin, items - begin % items);
      body(Piece{first_token, std::min(part_tokens, tokens - first_token), first_output,
                 std::min(count * item, outputs - first_output)},
           worker);
    }
  });
}

void Multiplier::multiply(const Matrix& x, std::span<const Linear> linears, std::initializer_list<Matrix> ys,
                          const HeadEpilogue* heads, std::span<const AdaptedRows> adapted) {
  jobs_.clear();
  for (const Linear& linear : linears) jobs_.push_back({&linear, x});
  run_jobs(adapted, [&] {
    // The projections stand side by side, each at the start of an item.
    const size_t item = outputs_per_item_;
    size_t outputs = 0;
    for (const Matrix& y : ys) outputs += round_up(y.columns, item);
    if (heads != nullptr) unfinished_heads_.start(outputs / heads->head_size);
    for_pieces(x.rows, outputs, [&](const Piece& piece, int worker) {
      for (size_t index = 0, start = 0; index < jobs_.size(); ++index) {
        const Matrix& y = ys.begin()[index];
        const size_t first = std::max(piece.first_output, start) - start;
        const size_t last = std::min(std::max(piece.first_output + piece.outputs, start) - start, y.columns);
        if (first < last) {
          const Piece own{piece.first_token, piece.tokens, first, last - first};
          run(jobs_[index], own, own.of(y), worker);
          if (heads != nullptr) finish_heads(*heads, index, start / heads->head_size, own, x.rows);
        }
        start += round_up(y.columns, item);
      }
    });
  });
}

void Multiplier::finish_heads(const HeadEpilogue& heads, size_t projection, size_t first_counter, const Piece& piece,
                              size_t tokens) {
  const size_t size = heads.head_size;
  const size_t end = piece.first_output + piece.outputs;
  for (size_t head = piece.first_output / size; head * size < end; ++head) {
    const size_t outputs = std::min(end, (head + 1) * size) - std::max(piece.first_output, head * size);
    if (unfinished_heads_.finishes(first_counter + head, outputs * piece.tokens, size * tokens))
      heads.finish(projection, head);
  }
}

void Multiplier::multiply(const RowGroup& group, Gate activation) {
  jobs_.clear();
  for (const Linear& linear : group.linears) jobs_.push_back({&linear, group.x});
  run_jobs(group.adapted, [&] {
    for_pieces(group.x.rows, group.y.columns,
               [&](const Piece& piece, int worker) { run_group(group, jobs_.data(), activation, piece, worker); });
  });
}

void Multiplier::multiply_groups(std::span<const RowGroup> groups, Gate activation) {
  jobs_.clear();
  for (const RowGroup& group : groups) {
    for (const Linear& linear : group.linears) jobs_.push_back({&linear, group.x});
  }
  run_jobs({}, [&] {
    const size_t outputs = groups.front().y.columns;
    const size_t item = outputs_per_item_;
    const size_t items = ceil_div(outputs, item);
    pool_.for_ranges(groups.size() * items, [&](size_t begin, size_t end, int worker) {
      for (size_t count = 0; begin < end; begin += count) {
        const RowGroup& group = groups[begin / items];
        const size_t first = begin % items * item;
        count = std::min(end - begin, items - begin % items);
        run_group(group, &jobs_[begin / items * group.linears.size()], activation,
                  {0, group.x.rows, first, std::min(count * item, outputs - first)}, worker);
      }
    });
  });
}

void Multiplier::run_group(const RowGroup& group, const Job* jobs, Gate activation, const Piece& piece, int worker) {
  if (group.linears.size() == 1 && !group.activates) return run(jobs[0], piece, piece.of(group.y), worker);
  const size_t stretch = round_up(ceil_div(kGatedFloats, group.x.rows), outputs_per_item_);
  for (size_t done = 0; done < piece.outputs; done += stretch) {
    const Piece part{piece.first_token, piece.tokens, piece.first_output + done,
                     std::min(stretch, piece.outputs - done)};
    const Matrix gates = part.of(group.y);
    run(jobs[0], part, gates, worker);
    if (group.linears.size() == 1) {
      for (size_t row = 0; row < gates.rows; ++row) rows_.activate(activation, gates.columns, gates[row]);
      continue;
    }
    const Matrix ups = matrix_in(workers_[worker].ups, gates.rows, stretch).column_range(0, gates.columns);
    run(jobs[1], part, ups, worker);
    for (size_t row = 0; row < gates.rows; ++row) rows_.gate(activation, ups[row], gates.columns, gates[row]);
  }
}

void Multiplier::start_job(size_t index, const KernelChoice& choice) {
  Job& job = jobs_[index];
  const Linear& linear = *job.linear;
  outputs_per_item_ = std::lcm(outputs_per_item_, linear.weights().layout.tile_rows);
  if (choice.matrix_kernel != nullptr) {
    job.matrix_input = start_input(job.x, linear.input(), *choice.matrix_kernel, choice.access);
    outputs_per_item_ = std::lcm(outputs_per_item_, kMatrixUnitOutputs);
  }
  if (choice.matrix_kernel == nullptr || matrix_unit_seats(pool_) < pool_.active()) {
    job.input = start_input(job.x, linear.input(), *choice.kernel, choice.access);
  }
  if (const auto& branch = linear.epilogue().branch) job.reduced = reduce(job.x, branch->v, reduced_[index]);
}

KernelInput Multiplier::start_input(const Matrix& x, const InputFormat& format, const MatmulKernel& kernel,
                                    const MemoryAccess& access) {
  // Jobs with the same x are neighbours.
  std::optional<KernelInput> input;
  for (size_t i = busy_preparers_; i > 0 && !input && preparers_[i - 1].reads(x); --i) {
    input = preparers_[i - 1].share_with(format, kernel);
  }
  if (!input) {
    preparers_.resize(std::max(preparers_.size(), busy_preparers_ + 1));
    input = preparers_[busy_preparers_++].start(format, kernel, x);
  }
  input->access = access;
  return *input;
}

void Multiplier::prepare_inputs() {
  input_blocks_.clear();
  for (size_t preparer = 0; preparer < busy_preparers_; ++preparer) {
    for (size_t block = 0; block < preparers_[preparer].blocks(); ++block) input_blocks_.emplace_back(preparer, block);
  }
  const bool is_decode = std::ranges::all_of(jobs_, [](const Job& job) { return job.x.rows <= kMostRowsAlone; });
  pool_.for_each(
      input_blocks_.size(),
      [&](size_t item, int /*worker*/) { preparers_[input_blocks_[item].first].prepare(input_blocks_[item].second); },
      is_decode ? input_blocks_.size() : 1);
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

void Multiplier::run(const Job& job, const Piece& piece, const Matrix& y, int worker) {
  const auto& [scale, bias, branch] = job.linear->epilogue();
  const size_t first_output = piece.first_output;
  const bool has_seat = job.matrix_input.kernel != nullptr && worker < matrix_unit_seats(pool_);
  const KernelInput input = (has_seat ? job.matrix_input : job.input).token_range(piece.first_token, piece.tokens);
  workers_[worker].caller.multiply(job.linear->weights(), scale, input, first_output, y);
  if (branch) add_branch(branch->u, job.reduced.row_range(piece.first_token, piece.tokens), first_output, y, worker);
  for (const ReducedRows& rows : adapted_) {
    const size_t first = std::max(rows.first, piece.first_token);
    const size_t end = std::min(rows.first + rows.reduced.rows, piece.first_token + piece.tokens);
    if (rows.job != &job || first >= end) continue;
    add_branch(rows.branch->u, rows.reduced.row_range(first - rows.first, end - first), first_output,
               y.row_range(first - piece.first_token, end - first), worker);
  }
  for (size_t row = 0; row < y.rows && !bias.empty(); ++row) rows_.add(bias.data() + first_output, y.columns, y[row]);
}

void Multiplier::add_branch(const Linear& u, const Matrix& reduced, size_t first_output, const Matrix& y, int worker) {
  const Matrix low_rank = matrix_in(workers_[worker].branch, y.rows, y.columns);
  run_factor(u, reduced, first_output, low_rank, worker);
  for (size_t row = 0; row < y.rows; ++row) rows_.add(low_rank[row], y.columns, y[row]);
}

void Multiplier::run_factor(const Linear& factor, const Matrix& x, size_t first_output, const Matrix& y, int worker) {
  const KernelInput input{.kernel = &factor.kernel_for(x.rows), .x = x};
  workers_[worker].caller.multiply(factor.weights(), 1, input, first_output, y);
}

}  // namespace lowbit
