#include "model/context.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory_budget.h"
#include "io/packed/blob_verifier.h"
#include "model/check_tokens.h"
#include "model/decoder.h"
#include "model/persistent_autotuner.h"
#include "ops/thread_tuner.h"

namespace lowbit {
namespace {

/// Large enough to hide the reading of the weights.
constexpr size_t kDefaultBatch = 3 * kTokensInWholeBlocks;
/// Asking the system takes as long as a small model's step, so a context grows by this much between questions.
constexpr double kUnaskedBytes = 4e6;

KvCache::Shape cache_shape(const Model& model) {
  const ModelSpec& spec = model.spec();
  KvCache::Shape shape{spec.kv_heads, spec.head_size, {}};
  for (const LayerSpec& layer : spec.layers) shape.windows.push_back(layer.window);
  for (const LayerWeights& layer : model.weights().layers) shape.ranges.push_back(layer.cache_ranges);
  return shape;
}

size_t count_wanting_logits(std::span<const Row> rows) {
  return std::ranges::count(rows, true, &Row::wants_logits);
}

std::map<size_t, size_t> count_by_sequence(std::span<const Row> rows) {
  std::map<size_t, size_t> counts;
  for (const Row& row : rows) ++counts[row.sequence];
  return counts;
}

/// The decoder's matrices, and the copy of the widest that a product prepares.
double activation_bytes(const ModelSpec& spec, size_t rows) {
  const size_t floats = 3 * spec.width + 2 * (spec.heads + spec.kv_heads) * spec.head_size + 2 * spec.ffn_width;
  return static_cast<double>(rows) * static_cast<double>(floats * sizeof(float));
}

}  // namespace

struct Context::State {
  State(const Model& owner, ThreadPool& threads, const ContextOptions& options)
      : model(owner),
        max_length(options.length != 0 ? options.length : owner.spec().default_context),
        batch(options.batch != 0 ? options.batch : kDefaultBatch),
        cache(cache_shape(owner), owner.isa(), CacheFormats::named(options.kv, options.queries, options.rotate_keys)),
        kv_name(cache.formats().kv_name()),
        autotuner(owner.tuning(), owner.weight_bytes()),
        thread_tuner(threads, options.is_primary ? &autotuner : nullptr, owner.weight_bytes()),
        decoder(owner, cache, max_length, threads, autotuner, options.observer, options.profile) {}

  void check(std::span<const Row> rows) const {
    std::map<size_t, size_t> lengths;
    for (const Row& row : rows) {
      size_t& length = lengths.try_emplace(row.sequence, cache.length(row.sequence)).first->second;
      if (row.position != length) {
        fail("sequence {} holds {} tokens, so it cannot take one at position {}", row.sequence, length, row.position);
      }
      if (++length > max_length) fail("the text is longer than the context of {} tokens; raise it with -c", max_length);
      check_tokenizer_fits(row.token, model.spec().vocabulary);
    }
  }

  /// What the cache would have to allocate to hold `bytes` more.
  double cache_growth(double bytes) const {
    return std::max(bytes - static_cast<double>(cache.bytes() - cache.bytes_held()), 0.0);
  }

  void require_room_for_step(std::span<const Row> rows, size_t logit_bytes) {
    double pages = 0;
    for (const auto& [sequence, count] : count_by_sequence(rows))
      pages += cache.bytes_to_extend(sequence, count, batch);
    const size_t widest = std::max(widest_batch, std::min(batch, rows.size()));
    const double growth = cache_growth(pages) + activation_bytes(model.spec(), widest - widest_batch) +
                          static_cast<double>(logit_bytes - std::min(logit_bytes, logits.size()));
    const double taken =
        static_cast<double>(cache.bytes() + logits.size()) + activation_bytes(model.spec(), widest_batch);
    if (growth > 0 && taken + growth > approved_bytes) {
      const Row& last = rows.back();
      require_memory(growth, fmt::format("going on to {} tokens", last.position + 1),
                     "use a shorter text, a smaller batch or a KV cache of fewer bits");
      approved_bytes = taken + growth + kUnaskedBytes;
    }
    widest_batch = widest;
  }

  void run_batch(std::span<const Row> rows, const Matrix& batch_logits) {
    for (const auto& [sequence, count] : count_by_sequence(rows)) cache.extend(sequence, count);
    const auto forward = [&] { thread_tuner.run_step(rows.size(), [&] { decoder.forward(rows, batch_logits); }); };
    if (const auto& verifier = model.weights().verifier) {
      verifier->guard(forward);
    } else {
      forward();
    }
    autotuner.save_if_due();
  }

  const Model& model;
  const size_t max_length;
  const size_t batch;
  KvCache cache;
  const std::string kv_name;
  PersistentAutotuner autotuner;
  ThreadTuner thread_tuner;
  Decoder decoder;
  Buffer logits;
  size_t widest_batch = 0;
  double approved_bytes = kUnaskedBytes;
};

Context::Context(const Model& model, ThreadPool& pool, const ContextOptions& options)
    : state_(std::make_unique<State>(model, pool, options)) {
  if (options.is_primary && options.length > model.spec().default_context) require_room_for(1, options.length);
}

Context::~Context() = default;

std::span<const float> Context::step(std::span<const Row> rows) {
  const StandardFloatMode mode;
  state_->check(rows);
  const size_t vocabulary = model().spec().vocabulary;
  const size_t wanted = count_wanting_logits(rows);
  state_->require_room_for_step(rows, wanted * vocabulary * sizeof(float));
  const Matrix logits{state_->logits.room_for<float>(wanted * vocabulary), wanted, vocabulary, vocabulary};

  size_t logit_rows = 0;
  for (size_t first = 0; first < rows.size(); first += batch()) {
    const std::span<const Row> part = rows.subspan(first, std::min(batch(), rows.size() - first));
    try {
      state_->run_batch(part, logits.row_range(logit_rows, count_wanting_logits(part)));
    } catch (...) {
      for (const Row& row : rows) rewind(row.sequence, row.position);
      throw;
    }
    logit_rows += count_wanting_logits(part);
  }
  return {logits.data, wanted * vocabulary};
}

void Context::require_room_for(size_t sequences, size_t length) const {
  const double pages = static_cast<double>(sequences) * state_->cache.bytes_for(length, batch());
  // Behind sliding windows, the rows themselves are all that grows.
  const double rows = static_cast<double>(length) * sizeof(Row);
  const std::string contexts = sequences == 1 ? "a context" : fmt::format("{} contexts", sequences);
  require_memory(
      state_->cache_growth(pages) + rows, fmt::format("{} of {} tokens", contexts, length),
      fmt::format("use {}a shorter context, or a KV cache of fewer bits", sequences == 1 ? "" : "fewer in parallel, "));
}

size_t Context::rewind(size_t sequence, size_t length) {
  return state_->cache.rewind(sequence, length);
}

size_t Context::rewindable(size_t sequence, size_t length) const {
  return state_->cache.rewindable(sequence, length);
}

void Context::fork(size_t from, size_t to) {
  state_->cache.fork(from, to);
}

void Context::save(size_t sequence, const std::function<void(std::span<const std::byte>)>& write) const {
  state_->cache.save(sequence, write);
}

void Context::restore(size_t sequence, size_t length, std::span<const std::byte> saved) {
  if (length > max_length()) fail("{} saved tokens do not fit a context of {}", length, max_length());
  const double more = static_cast<double>(saved.size()) - state_->cache.bytes_for(this->length(sequence), 1);
  if (const double growth = state_->cache_growth(more); growth > kUnaskedBytes) {
    require_memory(growth, fmt::format("{} saved tokens", length), "free some, or start a new conversation");
  }
  state_->cache.restore(sequence, length, saved);
}

size_t Context::length(size_t sequence) const {
  return state_->cache.length(sequence);
}

size_t Context::max_length() const {
  return state_->max_length;
}

size_t Context::batch() const {
  return state_->batch;
}

std::string_view Context::kv_format() const {
  return state_->kv_name;
}

size_t Context::kv_bytes() const {
  return state_->cache.bytes();
}

size_t Context::kv_bytes_held() const {
  return state_->cache.bytes_held();
}

const Model& Context::model() const {
  return state_->model;
}

}  // namespace lowbit
