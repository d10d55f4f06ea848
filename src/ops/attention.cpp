#include "ops/attention.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/exact_math.h"
#include "base/hadamard.h"
#include "formats/catalog.h"

namespace lowbit {
namespace {

/// Enough queries to amortize reading a KV chunk, and few enough that their outputs stay in the CPU cache.
constexpr size_t kQueriesPerTask = 96;

/// Splitting keeps a result per query and chunk, so it is for decoding only.
constexpr size_t kMostQueriesToSplit = 16;

}  // namespace

Attention::Attention(const StateStore& state, const Isa& isa, ThreadPool& pool, Autotuner& autotuner)
    : state_(state), rows_(isa.rows()), pool_(pool), autotuner_(autotuner) {
  for (int worker = 0; worker < pool.size(); ++worker) workers_.push_back({KernelCaller(rows_)});
  const Format* queries = state.formats().queries;
  for (const KvLayout& cache : state.caches()) {
    std::optional<Linear>& keys = key_matrices_.emplace_back();
    if (cache.keys().reader() != nullptr) continue;
    keys.emplace(cache.keys().matrix(nullptr), Epilogue{}, isa,
                 queries != nullptr ? InputFormat(Rounding{queries}) : Activations::grouped);
  }
}

void Attention::attend(size_t cache, float scale, std::span<const float> sinks, std::span<const Place> places,
                       const Matrix& queries, const Matrix& outputs) {
  cache_ = cache;
  layout_ = &state_.caches()[cache];
  packed_keys_ = key_matrices_[cache] ? &*key_matrices_[cache] : nullptr;
  group_ = queries.columns / (layout_->shape().heads * layout_->shape().head_size);
  scale_ = scale;
  sinks_ = sinks;
  plan(places, queries, outputs);
  const auto threads = static_cast<size_t>(pool_.active());
  const bool leaves_threads_idle = tasks_.size() < 4 * threads && tasks_.size() % threads != 0;
  size_t most_queries = 0;
  size_t chunks = 0;
  for (const Task& task : tasks_) {
    most_queries = std::max(most_queries, query_count(task));
    chunks += task.chunks();
  }
  for (WorkerMemory& memory : workers_) lay_out(memory, most_queries);
  const size_t bytes = chunks * (layout_->keys().chunk_bytes() + layout_->values().chunk_bytes());
  race_for(most_queries).run(shape_key({chunks, places.size(), threads}), bytes, [&](const KernelChoice& choice) {
    choice_ = choice;
    if (leaves_threads_idle && most_queries <= kMostQueriesToSplit) {
      run_split_tasks();
    } else {
      run_whole_tasks();
    }
  });
}

void Attention::lay_out(WorkerMemory& memory, size_t queries) const {
  const size_t padded = layout_->padded_head();
  const size_t softmax = round_up(softmax_floats(queries), kFloatsPerLine);
  const size_t floats = queries * padded + 2 * softmax + queries * kChunk;
  const size_t scratch_bytes = ceil_div(padded, kLargestGroup) * kCacheScratchBytes;
  memory.queries = memory.all.room_for<float>(floats + ceil_div(scratch_bytes, sizeof(float)));
  memory.chunk = memory.queries + queries * padded;
  memory.total = memory.chunk + softmax;
  memory.scores = memory.total + softmax;
  memory.scratch = reinterpret_cast<std::byte*>(memory.queries + floats);
}

const KernelRace& Attention::race_for(size_t queries) {
  const BatchSizeBucket query_class(queries);
  const std::pair key{layout_->shape().head_size, query_class.least};
  if (const auto found = races_.find(key); found != races_.end()) return found->second;
  const TuningOptions& options = autotuner_.options();
  std::vector<const MatmulKernel*> kernels = {nullptr};
  if (packed_keys_ != nullptr) kernels = plausible_kernels(*packed_keys_, query_class, options);
  std::vector<KernelChoice> choices;
  for (const MatmulKernel* kernel : kernels) {
    // A chunk's values follow its keys, so a kernel that reads packed keys fetches them at this distance.
    KernelChoice choice{kernel, options.overrule({})};
    choice.access.prefetch_bytes = layout_->keys().chunk_bytes();
    choices.push_back(choice);
    choice.access.streams = options.streams.value_or(1);
    if (queries <= kMostQueriesToSplit && choice.name() != choices.back().name()) choices.push_back(choice);
  }
  const std::string name =
      fmt::format("attention on {} with heads of {}, {} to a head, {} threads", state_.formats().kv_name(),
                  layout_->shape().head_size, query_class.name(), pool_.size());
  return races_.try_emplace(key, autotuner_, name, choices).first->second;
}

Demand Attention::demand(std::span<const Place> places) const {
  const CacheShape& shape = layout_->shape();
  size_t pairs = 0;
  size_t positions_read = 0;
  for (size_t row = 0; row < places.size(); ++row) {
    const size_t seen = visible_end(places[row]) - first_visible(places[row].position, shape.window);
    pairs += seen;
    positions_read += row > 0 && places[row - 1].sequence == places[row].sequence ? 1 : seen;
  }
  const auto products = static_cast<double>(pairs * shape.heads * group_ * shape.head_size);
  const int integer_passes = int{packed_keys_ != nullptr && packed_keys_->multiplies_integers()} +
                             int{state_.formats().values == &formats::kQ8_0};
  const size_t position_bytes =
      shape.heads * (layout_->keys().chunk_bytes() + layout_->values().chunk_bytes()) / kChunk;
  return {.bytes = static_cast<double>(positions_read * position_bytes),
          .integer_products = integer_passes * products,
          .float_products = (2 - integer_passes) * products};
}

size_t Attention::visible_end(const Place& first, size_t tokens_later) const {
  const size_t position = first.position + tokens_later;
  const size_t window = layout_->shape().window;
  if (layout_->shape().has_picture_mask) return std::max(position + 1, window == 0 ? 0 : first.visible_end);
  return std::max(position + 1, window == 0 ? first.visible_end : std::min(first.visible_end, position + window));
}

void Attention::plan(std::span<const Place> places, const Matrix& queries, const Matrix& outputs) {
  const CacheShape& shape = layout_->shape();
  // Tasks shrink until each thread has two, or until they are small enough to be split by chunks.
  const size_t fair_queries = places.size() * shape.heads * group_ / (2 * static_cast<size_t>(pool_.active()));
  const size_t most_tokens =
      std::max<size_t>(1, std::clamp(fair_queries, kMostQueriesToSplit, kQueriesPerTask) / group_);
  const size_t width = group_ * shape.head_size;
  tasks_.clear();
  for (size_t head = 0; head < shape.heads; ++head) {
    for (size_t row = 0, tokens = 0; row < places.size(); row += tokens) {
      const Place first = places[row];
      const auto continues = [&](size_t i) {
        return places[row + i].sequence == first.sequence && places[row + i].position == first.position + i &&
               places[row + i].visible_end == first.visible_end;
      };
      for (tokens = 1; tokens < most_tokens && row + tokens < places.size() && continues(tokens);) ++tokens;
      tasks_.push_back({
          .kv_head = head,
          .first = first,
          .queries = queries.row_range(row, tokens).column_range(head * width, width),
          .outputs = outputs.row_range(row, tokens).column_range(head * width, width),
          .first_chunk = first_visible(first.position, shape.window) / kChunk,
          .end_chunk = ceil_div(visible_end(first, tokens - 1), kChunk),
      });
    }
  }
}

void Attention::run_whole_tasks() {
  pool_.for_each(tasks_.size(), [&](size_t index, int worker) {
    const Task& task = tasks_[index];
    WorkerMemory& memory = workers_[worker];
    const size_t count = query_count(task);
    const KernelInput queries = gather_queries(task, memory);
    const SoftmaxState result = softmax_at(memory.chunk, count);
    const SoftmaxState total = empty_total(task, memory);
    for (size_t chunk = task.first_chunk; chunk < task.end_chunk; ++chunk) {
      attend_chunk(task, chunk, queries, memory, result);
      rows_.merge(result, count, layout_->padded_head(), total);
    }
    write_outputs(task, total);
  });
}

/// Flash decoding: threads take KV chunks rather than whole tasks. The thread that finishes a task merges its chunks in
/// order, so the result is bit-identical to that of run_whole_tasks.
void Attention::run_split_tasks() {
  size_t most_chunks = 0;
  size_t most_queries = 0;
  for (const Task& task : tasks_) {
    most_chunks = std::max(most_chunks, task.chunks());
    most_queries = std::max(most_queries, query_count(task));
  }
  const size_t items = tasks_.size() * most_chunks;
  const size_t floats = softmax_floats(most_queries);
  auto* results = split_results_.room_for<float>(items * floats);
  const auto result = [&](size_t item) { return softmax_at(results + item * floats, most_queries); };

  const auto merge_chunks = [&](size_t index, WorkerMemory& memory) {
    const Task& task = tasks_[index];
    const SoftmaxState total = empty_total(task, memory);
    for (size_t chunk = 0; chunk < task.chunks(); ++chunk) {
      rows_.merge(result(index * most_chunks + chunk), query_count(task), layout_->padded_head(), total);
    }
    write_outputs(task, total);
  };

  unfinished_tasks_.start(tasks_.size());
  pool_.for_ranges(items, [&](size_t begin, size_t end, int worker) {
    for (size_t index = begin / most_chunks; index * most_chunks < end; ++index) {
      const Task& task = tasks_[index];
      const size_t start = index * most_chunks;
      const size_t first = std::max(begin, start) - start;
      const size_t last = std::min(end - start, task.chunks());
      if (first >= last) continue;
      const KernelInput queries = gather_queries(task, workers_[worker]);
      for (size_t chunk = first; chunk < last; ++chunk) {
        attend_chunk(task, task.first_chunk + chunk, queries, workers_[worker], result(start + chunk));
      }
      if (unfinished_tasks_.finishes(index, last - first, task.chunks())) merge_chunks(index, workers_[worker]);
    }
  });
}

size_t Attention::softmax_floats(size_t queries) const {
  return 2 * round_up(queries, kMostLanes) + queries * layout_->padded_head();
}

SoftmaxState Attention::softmax_at(float* memory, size_t queries) const {
  const size_t padded = round_up(queries, kMostLanes);
  return {.maxima = memory, .sums = memory + padded, .outputs = memory + 2 * padded};
}

SoftmaxState Attention::empty_total(const Task& task, WorkerMemory& memory) const {
  const size_t count = query_count(task);
  std::fill_n(memory.total, softmax_floats(count), 0.0F);
  const SoftmaxState total = softmax_at(memory.total, count);
  std::fill_n(total.maxima, count, kNoScore);
  return total;
}

KernelInput Attention::gather_queries(const Task& task, WorkerMemory& memory) const {
  const CacheFormats& formats = state_.formats();
  const size_t size = layout_->shape().head_size;
  const size_t count = query_count(task);
  const Matrix queries{memory.queries, count, size, layout_->padded_head()};
  for (size_t q = 0; q < count; ++q) {
    std::copy_n(task.queries[q / group_] + q % group_ * size, size, queries[q]);
    std::fill(queries[q] + size, queries[q] + queries.stride, 0.0F);
    if (formats.rotates_keys) hadamard_rotate({queries[q], size});
    if (packed_keys_ != nullptr) continue;
    if (formats.queries != nullptr) Rounding{formats.queries}.round(queries[q], size, queries[q]);
    rows_.scale(queries[q], scale_, size, queries[q]);
  }
  if (packed_keys_ == nullptr) return {.x = queries};
  KernelInput input = memory.preparer.start(packed_keys_->input(), *choice_.kernel, queries);
  for (size_t block = 0; block < memory.preparer.blocks(); ++block) memory.preparer.prepare(block);
  input.access = choice_.access;
  return input;
}

void Attention::attend_chunk(const Task& task, size_t chunk, const KernelInput& queries, WorkerMemory& memory,
                             const SoftmaxState& result) const {
  const size_t start = chunk * kChunk;
  const auto slot = [&](size_t position) {
    return static_cast<uint8_t>(std::clamp(position, start, start + kChunk) - start);
  };
  memory.visible.resize(query_count(task));
  for (size_t token = 0; token < task.queries.rows; ++token) {
    const size_t position = task.first.position + token;
    const VisibleSlots visible{slot(first_visible(position, layout_->shape().window)),
                               slot(visible_end(task.first, token))};
    std::fill_n(&memory.visible[token * group_], group_, visible);
  }
  const auto chunk_at = [&](size_t index) { return state_.chunk(cache_, task.first.sequence, task.kv_head, index); };
  const KvLayout::Chunk cached = chunk_at(chunk);
  const size_t padded = layout_->padded_head();
  const ChunkAttention attention{
      .queries = queries.x.data,
      .visible = memory.visible.data(),
      .query_count = query_count(task),
      .padded_head = padded,
      .scores = memory.scores,
      .scratch = memory.scratch,
      .result = result,
  };
  const CacheSide& keys = layout_->keys();
  const CacheSide& values = layout_->values();
  if (packed_keys_ != nullptr) {
    memory.caller.multiply(keys.matrix(cached.keys), scale_, queries, 0,
                           {attention.scores, queries.x.rows, kChunk, kChunk});
  } else {
    keys.reader()(attention, keys.before(cached.keys, cached.values, choice_.access.streams));
  }
  rows_.exponentiate(attention);
  values.reader()(attention, values.before(cached.values, chunk_at(std::min(chunk + 1, task.end_chunk - 1)).keys,
                                           choice_.access.streams));
}

void Attention::write_outputs(const Task& task, const SoftmaxState& total) const {
  const size_t size = layout_->shape().head_size;
  for (size_t q = 0; q < query_count(task); ++q) {
    float sum = total.sums[q];
    if (!sinks_.empty())
      sum += static_cast<float>(exact::exp(sinks_[task.kv_head * group_ + q % group_] - total.maxima[q]));
    rows_.scale(total.outputs + q * layout_->padded_head(), 1 / sum, size,
                task.outputs[q / group_] + q % group_ * size);
  }
}

}  // namespace lowbit
