#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/batching/job.h"
#include "engine/embedding/embedding_input.h"
#include "model/context.h"

namespace lowbit {

/// Computes one text's embedding, or one pair's score. The model must outlive it.
class EmbeddingJob final : public Job {
 public:
  struct Hooks {
    /// The last call. The result is empty if the job failed or was cancelled.
    std::function<void(std::vector<float> result, const std::exception_ptr& error)> on_end;
    std::function<bool()> is_cancelled{};
  };

  EmbeddingJob(EmbeddingInput input, const Model& model, Hooks hooks, Scope scope = "", AdapterMask adapters = 0);

  Scope cache_scope() const override;
  AdapterMask adapters() const override { return adapters_; }
  bool is_cancelled() const override { return hooks_.is_cancelled && hooks_.is_cancelled(); }
  Feed next_feed() override;
  void take_rows(size_t first_position, std::span<const float> outputs) override;
  void finish(const std::exception_ptr& error, size_t reused) override;

 private:
  std::vector<float> embedding();
  float score();

  const EmbeddingInput input_;
  const Model& model_;
  const EmbedderSpec& spec_;
  const Hooks hooks_;
  const Scope scope_;
  const AdapterMask adapters_;
  bool has_started_ = false;
  bool is_complete_ = false;
  /// The sum or the maximum of the hidden states so far, [width]. For a reranker that answers with a token, its logit.
  std::vector<float> pooled_;
  size_t pooled_rows_ = 0;
};

/// Runs the inputs in shared steps on the calling thread. Returns their results side by side, or nothing if cancelled.
std::optional<std::vector<float>> embed_all(Context& context, std::vector<EmbeddingInput> inputs,
                                            const std::function<bool()>& is_cancelled = {});

}  // namespace lowbit
