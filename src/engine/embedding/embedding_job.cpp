#include "engine/embedding/embedding_job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/exact_math.h"
#include "base/float_mode.h"
#include "engine/batching/run_jobs.h"
#include "model/check_tokens.h"
#include "model/stack.h"

namespace lowbit {

EmbeddingJob::EmbeddingJob(EmbeddingInput input, const Model& model, Hooks hooks, Scope scope, AdapterMask adapters)
    : input_(std::move(input)),
      model_(model),
      spec_(*model.spec().embedder),
      hooks_(std::move(hooks)),
      scope_(std::move(scope)),
      adapters_(adapters) {
  check_tokens(input_.tokens, model.spec().vocabulary);
}

/// Only a decoder that reranks gains from the cache, since its inputs all start with the instruction and the query.
Job::Scope EmbeddingJob::cache_scope() const {
  return spec_.reranks && !model_.spec().is_bidirectional ? scope_ : std::nullopt;
}

Job::Feed EmbeddingJob::next_feed() {
  if (std::exchange(has_started_, true)) {
    is_complete_ = true;
    return {};
  }
  const bool takes_last = spec_.asks_yes_or_no || spec_.pooling == Pooling::last;
  const size_t first = takes_last ? input_.tokens.size() - 1 : input_.pooling.first_pooled;
  return {.tokens = input_.tokens,
          .first_logits = first,
          .end_of_logits = spec_.pooling == Pooling::first ? first + 1 : SIZE_MAX,
          .second_type_from = input_.pooling.second_type_from};
}

/// Rows come in order of position, so the sum is the same however the text is split between steps.
void EmbeddingJob::take_rows(size_t /*first_position*/, std::span<const float> outputs) {
  if (spec_.asks_yes_or_no) {
    pooled_ = {outputs[input_.pooling.yes] - (input_.pooling.no ? outputs[*input_.pooling.no] : 0)};
    return;
  }
  const StandardFloatMode mode;
  const size_t width = model_.spec().width;
  for (; !outputs.empty(); outputs = outputs.subspan(width), ++pooled_rows_) {
    if (pooled_rows_ == 0) {
      pooled_.assign(outputs.data(), outputs.data() + width);
    } else if (spec_.pooling == Pooling::max) {
      for (size_t i = 0; i < width; ++i) pooled_[i] = std::max(pooled_[i], outputs[i]);
    } else {
      model_.isa().rows().add(outputs.data(), width, pooled_.data());
    }
  }
}

std::vector<float> EmbeddingJob::embedding() {
  const RowKernels& kernels = model_.isa().rows();
  if (spec_.pooling == Pooling::mean)
    kernels.scale(pooled_.data(), 1 / static_cast<float>(pooled_rows_), pooled_.size(), pooled_.data());
  std::vector<float> vector = model_.stack().pooler.project(std::move(pooled_), kernels);
  if (input_.pooling.dimensions != 0) vector.resize(input_.pooling.dimensions);
  if (input_.pooling.normalizes) {
    constexpr float kLeastLength = 1e-12F;
    const float length = std::sqrt(kernels.dot(vector.data(), vector.data(), vector.size()));
    kernels.scale(vector.data(), 1 / std::max(length, kLeastLength), vector.size(), vector.data());
  }
  return vector;
}

/// A classifier has one logit, or those of "yes" and "no".
float EmbeddingJob::score() {
  const std::vector<float> logits = spec_.asks_yes_or_no ? pooled_ : embedding();
  const float logit = logits.size() == 1 ? logits[0] : logits[0] - logits[1];
  return spec_.scores_by_sigmoid && std::isfinite(logit) ? static_cast<float>(exact::sigmoid(logit)) : logit;
}

void EmbeddingJob::finish(const std::exception_ptr& error, size_t /*reused*/) {
  if (error || !is_complete_) return hooks_.on_end({}, error);
  const StandardFloatMode mode;
  std::vector<float> result = spec_.reranks ? std::vector{score()} : embedding();
  if (std::ranges::all_of(result, [](float value) { return std::isfinite(value); }))
    return hooks_.on_end(std::move(result), nullptr);
  hooks_.on_end(
      {}, std::make_exception_ptr(
              Error("the model gives a NaN or an infinity; its weights are damaged, or overflow the formats in use")));
}

std::optional<std::vector<float>> embed_all(Context& context, std::vector<EmbeddingInput> inputs,
                                            const std::function<bool()>& is_cancelled) {
  std::vector<std::vector<float>> results(inputs.size());
  size_t longest = 0;
  for (const EmbeddingInput& input : inputs) longest = std::max(longest, input.tokens.size());
  std::exception_ptr failure;
  run_jobs(context, inputs.size(), longest, [&](size_t index) {
    const auto on_end = [&, index](std::vector<float> result, const std::exception_ptr& error) {
      results[index] = std::move(result);
      if (error) failure = error;
    };
    return std::make_unique<EmbeddingJob>(std::move(inputs[index]), context.model(),
                                          EmbeddingJob::Hooks{on_end, is_cancelled});
  });
  if (failure) std::rethrow_exception(failure);
  std::vector<float> all;
  for (const std::vector<float>& result : results) {
    if (result.empty()) return std::nullopt;
    all.insert(all.end(), result.begin(), result.end());
  }
  return all;
}

}  // namespace lowbit
