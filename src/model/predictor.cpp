#include "model/predictor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/float_mode.h"
#include "base/thread_sets.h"
#include "io/packed/blob_verifier.h"
#include "model/context.h"
#include "model/model.h"
#include "model/prediction_layer.h"
#include "model/step.h"

namespace lowbit {
namespace {

/// One layer may fit in the processor's caches, so its timings would mislead.
TuningOptions without_measuring(TuningOptions options) {
  options.measures = false;
  return options;
}

/// The first rows of the head, or of its coarse copy if it has one. They share its tiles.
LmHead trimmed_head(const Model& model, size_t rows) {
  LmHead head = model.stack().head;
  const Linear whole = head.coarse.value_or(head.exact);
  PackedMatrix weights = whole.weights();
  weights.outputs = rows;
  head.exact = Linear(weights, whole.epilogue(), model.isa(), whole.input());
  head.coarse.reset();
  return head;
}

}  // namespace

struct Predictor::State {
  explicit State(const Context& served)
      : context(served),
        model(served.model()),
        layer(*model.stack().prediction_layer),
        // Coarser formats would save little on one layer, and some need calibrated ranges, which it lacks.
        store(layer.stack.table.state, model.isa(), CacheFormats::named(served.kv_format() == "f32" ? "f32" : "f16")),
        autotuner(without_measuring(model.tuning())),
        step(model.spec(), model.isa(), store, served.pool(), autotuner, {served.max_length()}) {}

  /// With `predicts`, the last row goes through the whole layer and the head.
  void run(std::span<const Input> inputs, bool predicts) {
    const StandardFloatMode mode;
    while (!inputs.empty()) {
      const std::span<const Input> batch = inputs.first(std::min(inputs.size(), context.batch()));
      inputs = inputs.subspan(batch.size());
      run_batch(batch, predicts && inputs.empty());
    }
  }

  void run_batch(std::span<const Input> inputs, bool predicts) {
    const Matrix before = matrix_in(input_memory, inputs.size(), model.spec().width);
    rows.clear();
    for (const auto& [token, state] : inputs) {
      std::ranges::copy(state, before[rows.size()]);
      rows.push_back({0, store.length(0) + rows.size(), token, false});
    }
    rows.back().wants_logits = predicts;
    store.extend(0, rows.size());
    const auto forward = [&] {
      context.pool().run_with(context.pool().thread_sets().best_for(rows.size()), [&] {
        step.begin(rows);
        const Matrix after = layer.forward(step, model.stack().embedding, before);
        if (!predicts) return;
        hidden.assign(after[0], after[0] + after.columns);
        head.run(step, after, {logits.data(), 1, head.exact.weights().outputs, logits.size()});
      });
    };
    if (const auto& verifier = model.stack().verifier) {
      verifier->guard(forward);
    } else {
      forward();
    }
  }

  const Context& context;
  const Model& model;
  const PredictionLayer& layer;
  StateStore store;
  Autotuner autotuner;
  Step step;
  LmHead head;
  std::vector<Row> rows;
  Buffer input_memory;
  std::vector<float> hidden;
  std::vector<float> logits;
};

Predictor::Predictor(const Context& context) : state_(std::make_unique<State>(context)) {}

Predictor::~Predictor() = default;

void Predictor::truncate(size_t length) {
  state_->store.rewind(0, length);
}

void Predictor::append(std::span<const Input> inputs) {
  state_->run(inputs, false);
}

std::span<const float> Predictor::predict(std::span<const Input> inputs, size_t scored) {
  State& state = *state_;
  const size_t vocabulary = state.model.spec().vocabulary;
  if (const size_t rows = std::min(scored, vocabulary); rows != state.head.exact.weights().outputs) {
    state.logits.assign(vocabulary, -std::numeric_limits<float>::infinity());
    state.head = trimmed_head(state.model, rows);
  }
  state.run(inputs, true);
  // A draft is never worth a reply, so a NaN or an infinity only leaves the caller without one.
  if (!std::ranges::all_of(state.hidden, [](float value) { return std::isfinite(value); })) return {};
  return state.logits;
}

std::span<const float> Predictor::hidden() const {
  return state_->hidden;
}

}  // namespace lowbit
