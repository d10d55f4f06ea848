#include "model/context.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory_budget.h"
#include "base/option_names.h"
#include "io/packed/blob_verifier.h"
#include "model/check_tokens.h"
#include "model/model.h"
#include "model/persistent_autotuner.h"
#include "model/pictures/picture_encoder.h"
#include "model/stack.h"
#include "model/step.h"
#include "ops/thread_tuner.h"

namespace lowbit {
namespace {

/// Large enough to hide the reading of the weights.
constexpr size_t kDefaultBatch = 3 * kTokensInWholeBlocks;
/// Asking the system takes as long as a small model's step, so a context grows by this much between questions.
constexpr double kUnaskedBytes = 4e6;
/// The context length that an out-of-memory error suggests leaves the rest of the memory for the activations.
constexpr double kShareForSuggestedContext = 0.85;
/// Each token of a draft gets a copy of the slots.
constexpr size_t kMostDraftSlotBytes = size_t{128} << 20;
constexpr size_t kAlwaysAllowedDrafts = 2;

size_t count_wanting_logits(std::span<const Row> rows) {
  return std::ranges::count(rows, true, &Row::wants_logits);
}

struct RowCount {
  size_t all = 0;
  size_t drafts = 0;
};

std::map<size_t, RowCount> count_by_sequence(std::span<const Row> rows) {
  std::map<size_t, RowCount> counts;
  for (const Row& row : rows) {
    ++counts[row.sequence].all;
    if (row.is_draft) ++counts[row.sequence].drafts;
  }
  return counts;
}

/// The first rows that make a batch. It takes more than `most` where a span whose rows see each other would be cut.
std::span<const Row> first_batch(std::span<const Row> rows, size_t most) {
  const size_t count = std::min(most, rows.size());
  const Row& last = rows[count - 1];
  return rows.first(count + std::max(last.visible_end, last.position + 1) - (last.position + 1));
}

size_t context_length(const ModelSpec& spec, const ContextOptions& options) {
  if (!options.takes_embedders) require_logits(spec);
  if (options.length == 0)
    return spec.embedder ? std::min(spec.embedder->max_tokens, spec.default_context) : spec.default_context;
  if (spec.is_bidirectional && options.length > spec.trained_context) {
    fail_on(ErrorCode::too_long, "context", "this encoder has {} positions, so {} cannot be {}", spec.trained_context,
            option_name("context"), options.length);
  }
  return options.length;
}

/// The activations of one row: the residual, its norm, and the inputs and outputs of the widest block's matrices.
double activation_bytes_per_row(const Model& model) {
  std::vector<double> floats(model.stack().blocks.size());
  for (const Projections& projections : model.stack().table.projections) {
    size_t widths = projections.inputs();
    for (const Linear& linear : projections.linears) widths += linear.weights().outputs;
    floats[projections.block] += projections.row_share * static_cast<double>(widths);
  }
  return (2 * static_cast<double>(model.spec().width) + std::ranges::max(floats)) * sizeof(float);
}

/// An expert gets only a share of a batch's rows, so a model with experts takes larger batches.
size_t default_batch(const ModelSpec& spec) {
  return spec.experts.count == 0 ? kDefaultBatch : 2 * kDefaultBatch;
}

}  // namespace

struct Context::State {
  State(const Model& owner, ThreadPool& threads, const ContextOptions& options)
      : model(owner),
        max_length(context_length(owner.spec(), options)),
        batch(options.batch != 0 ? options.batch : default_batch(owner.spec())),
        store(owner.stack().table.state, owner.isa(),
              CacheFormats::named(options.kv, options.queries, options.rotate_keys)),
        kv_name(store.formats().kv_name()),
        autotuner(owner.tuning(), owner.weight_bytes()),
        thread_tuner(threads, options.is_primary ? &autotuner : nullptr, owner.weight_bytes()),
        step(owner.spec(), owner.isa(), store, threads, autotuner, {max_length, options.observer, options.profile}),
        row_bytes(activation_bytes_per_row(owner)),
        hidden_states(options.hidden_states),
        applies_all_adapters(options.applies_all_adapters) {}

  void check(std::span<const Row> rows) const {
    std::map<size_t, size_t> lengths;
    for (const Row& row : rows) {
      size_t& length = lengths.try_emplace(row.sequence, store.length(row.sequence)).first->second;
      if (row.position != length) {
        fail("sequence {} holds {} tokens, so it cannot take one at position {}", row.sequence, length, row.position);
      }
      if (++length > max_length) {
        fail_on(ErrorCode::too_long, "context", "the text is longer than the context of {} tokens; raise it with {}",
                max_length, option_name("context"));
      }
      check_tokenizer_fits(row.token, model.spec().vocabulary);
      if (row.visible_end <= row.position + 1) continue;
      const Row* next = &row != &rows.back() ? &row + 1 : nullptr;
      if (next == nullptr || next->sequence != row.sequence || next->visible_end != row.visible_end)
        fail("the row at position {} sees later rows that do not follow it in this step", row.position);
    }
  }

  /// What the cache would have to allocate to hold `bytes` more.
  double cache_growth(double bytes) const {
    return std::max(bytes - static_cast<double>(store.bytes() - store.bytes_held()), 0.0);
  }

  void require_room_for_step(std::span<const Row> rows, size_t logit_bytes) {
    double pages = 0;
    for (const auto& [sequence, count] : count_by_sequence(rows)) {
      pages +=
          store.bytes_to_extend(sequence, count.all, batch) + static_cast<double>(count.drafts * store.slot_bytes());
    }
    const size_t widest = std::max(widest_batch, rows.empty() ? 0 : first_batch(rows, batch).size());
    const size_t hidden_bytes = std::min(rows.size(), hidden_states.most()) * model.spec().width * sizeof(float);
    const double growth = cache_growth(pages) + row_bytes * static_cast<double>(widest - widest_batch) +
                          static_cast<double>(hidden_bytes + logit_bytes - std::min(logit_bytes, logits.size()));
    const double taken = static_cast<double>(store.bytes() + logits.size() + hidden_states.bytes()) +
                         row_bytes * static_cast<double>(widest_batch);
    if (growth > 0 && taken + growth > approved_bytes) {
      const Row& last = rows.back();
      require_memory(growth, fmt::format("going on to {} tokens", last.position + 1),
                     "use a shorter text, a smaller batch or a KV cache of fewer bits");
      approved_bytes = taken + growth + kUnaskedBytes;
    }
    widest_batch = widest;
  }

  /// Keeps the `hidden` states of the rows that reached the final norm, and returns those that want logits.
  Matrix keep_hidden_states(std::span<const Row> rows, const Matrix& hidden) {
    size_t next = 0;
    size_t wanted = 0;
    for (const Row& row : rows) {
      if (!row.reaches_final_norm()) continue;
      const std::span<const float> state(hidden[next++], hidden.columns);
      hidden_states.add(row.sequence, row.position, state);
      if (row.wants_logits && ++wanted != next) std::ranges::copy(state, hidden[wanted - 1]);
    }
    return hidden.first_rows(wanted);
  }

  std::vector<AdapterMask> adapter_masks(std::span<const Row> rows) {
    std::vector<AdapterMask> masks;
    masks.reserve(rows.size());
    for (const Row& row : rows) masks.push_back(applies_all_adapters ? ~AdapterMask{0} : adapters[row.sequence]);
    return masks;
  }

  void run_batch(std::span<const Row> rows, const Matrix& batch_logits) {
    for (const auto& [sequence, count] : count_by_sequence(rows)) store.extend(sequence, count.all, count.drafts);
    bool has_run = false;
    const auto forward = [&] {
      // The verifier repeats a step during which the file was touched, which would update a slot twice.
      if (std::exchange(has_run, true) && store.has_slots())
        fail("the model's file was touched during a step; try again");
      thread_tuner.run_step(rows.size(), [&] {
        step.begin(rows);
        if (!model.adapters().empty()) step.use_adapters(model.adapters(), adapter_masks(rows));
        const Matrix hidden = keep_hidden_states(rows, model.stack().forward(step));
        if (hidden.rows != 0 && !model.spec().pools()) return model.stack().head.run(step, hidden, batch_logits);
        for (size_t row = 0; row < hidden.rows; ++row) std::copy_n(hidden[row], hidden.columns, batch_logits[row]);
      });
    };
    if (const auto& verifier = model.stack().verifier) {
      verifier->guard(forward);
    } else {
      forward();
    }
    autotuner.save_if_due();
  }

  const Model& model;
  const size_t max_length;
  const size_t batch;
  StateStore store;
  const std::string kv_name;
  PersistentAutotuner autotuner;
  ThreadTuner thread_tuner;
  Step step;
  const double row_bytes;
  HiddenStates hidden_states;
  const bool applies_all_adapters;
  std::map<size_t, AdapterMask> adapters;  ///< By sequence.
  std::vector<bool> is_open;               ///< By sequence.
  Buffer logits;
  size_t widest_batch = 0;
  double approved_bytes = kUnaskedBytes;
  std::optional<PictureEncoder> picture_encoder;
};

Context::Context(const Model& model, ThreadPool& pool, const ContextOptions& options)
    : state_(std::make_unique<State>(model, pool, options)) {
  if (options.is_primary && options.length > model.spec().default_context) require_room_for(1, options.length);
}

Context::~Context() = default;

std::span<const float> Context::step(std::span<const Row> rows) {
  const StandardFloatMode mode;
  state_->check(rows);
  const size_t columns = model().spec().output_width();
  const size_t wanted = count_wanting_logits(rows);
  state_->require_room_for_step(rows, wanted * columns * sizeof(float));
  const Matrix logits{state_->logits.room_for<float>(wanted * columns), wanted, columns, columns};

  size_t logit_rows = 0;
  for (size_t first = 0; first < rows.size();) {
    const std::span<const Row> part = first_batch(rows.subspan(first), batch());
    first += part.size();
    try {
      state_->run_batch(part, logits.row_range(logit_rows, count_wanting_logits(part)));
    } catch (...) {
      for (const Row& row : rows) rewind(row.sequence, row.position);
      throw;
    }
    logit_rows += count_wanting_logits(part);
  }
  return {logits.data, wanted * columns};
}

void Context::require_room_for(size_t sequences, size_t length) const {
  const auto bytes_for = [&](size_t tokens) {
    const double pages = static_cast<double>(sequences) * state_->store.bytes_for(tokens, batch());
    // Behind sliding windows, the rows themselves are all that grows.
    return state_->cache_growth(pages) + static_cast<double>(tokens) * sizeof(Row);
  };
  const double room = available_memory() * kShareForSuggestedContext;
  size_t fitting = std::bit_floor(length);
  while (fitting > 0 && bytes_for(fitting) > room) fitting /= 2;

  const std::string contexts = sequences == 1 ? "a context" : fmt::format("{} contexts", sequences);
  require_memory(
      bytes_for(length), fmt::format("{} of {} tokens", contexts, length),
      fmt::format("use {}a shorter context{}, or a KV cache of fewer bits", sequences == 1 ? "" : "fewer in parallel, ",
                  fitting == 0 ? "" : fmt::format(" ({} tokens would fit)", fitting)));
}

size_t Context::open_sequence() {
  std::vector<bool>& is_open = state_->is_open;
  const auto sequence = static_cast<size_t>(std::ranges::find(is_open, false) - is_open.begin());
  is_open.resize(std::max(is_open.size(), sequence + 1));
  is_open[sequence] = true;
  rewind(sequence, 0);
  return sequence;
}

void Context::close_sequence(size_t sequence) {
  rewind(sequence, 0);
  state_->is_open[sequence] = false;
}

void Context::set_adapters(size_t sequence, AdapterMask adapters) {
  state_->adapters[sequence] = adapters;
}

void Context::snapshot(size_t sequence) {
  state_->store.snapshot(sequence);
}

void Context::drop_snapshots(size_t sequence) {
  state_->store.drop_snapshots(sequence);
}

bool Context::will_slide(size_t sequence) const {
  return state_->store.will_slide(sequence);
}

size_t Context::rewind(size_t sequence, size_t length) {
  const size_t reached = state_->store.rewind(sequence, length);
  state_->hidden_states.rewind(sequence, reached);
  return reached;
}

size_t Context::rewindable(size_t sequence, size_t length) const {
  return state_->store.rewindable(sequence, length);
}

void Context::fork(size_t from, size_t to) {
  state_->store.fork(from, to);
  state_->hidden_states.rewind(to, 0);
}

void Context::save(size_t sequence, const std::function<void(std::span<const std::byte>)>& write) const {
  state_->store.save(sequence, write);
}

void Context::restore(size_t sequence, size_t length, std::span<const std::byte> saved) {
  if (length > max_length()) fail("{} saved tokens do not fit a context of {}", length, max_length());
  if (const double growth = state_->cache_growth(static_cast<double>(saved.size())); growth > kUnaskedBytes) {
    require_memory(growth, fmt::format("{} saved tokens", length), "free some, or start a new conversation");
  }
  state_->store.restore(sequence, length, saved);
  state_->hidden_states.rewind(sequence, 0);
}

size_t Context::length(size_t sequence) const {
  return state_->store.length(sequence);
}

size_t Context::max_length() const {
  return state_->max_length;
}

size_t Context::batch() const {
  return state_->batch;
}

bool Context::has_slots() const {
  return state_->store.has_slots();
}

size_t Context::longest_draft() const {
  return has_slots() ? std::max(kMostDraftSlotBytes / state_->store.slot_bytes(), kAlwaysAllowedDrafts) : SIZE_MAX;
}

std::string_view Context::kv_format() const {
  return state_->kv_name;
}

size_t Context::kv_bytes() const {
  return state_->store.bytes();
}

size_t Context::kv_bytes_held() const {
  return state_->store.bytes_held();
}

ThreadPool& Context::pool() const {
  return state_->step.pool();
}

PictureEncoder& Context::picture_encoder() {
  if (!state_->picture_encoder) state_->picture_encoder.emplace(model(), pool(), state_->autotuner, kv_format());
  return *state_->picture_encoder;
}

const HiddenStates& Context::hidden_states() const {
  return state_->hidden_states;
}

const Model& Context::model() const {
  return state_->model;
}

}  // namespace lowbit
