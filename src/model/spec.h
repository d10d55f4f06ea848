#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/option_names.h"
#include "kernels/kernel.h"
#include "model/outputs/embedder_spec.h"
#include "ops/rope.h"

namespace lowbit {

/// LongRoPE turns more slowly in a context longer than the model's first training. The choice follows the context's
/// length and not the tokens so far, so that a logit never depends on what comes after it.
struct RopeSpec {
  Rope rope;
  std::optional<Rope> long_rope{};
  size_t longest_short_context = 0;
  /// Past this length, "dynamic" scaling would start, and a logit would depend on the length of the text.
  size_t longest_context = SIZE_MAX;
  /// For each pair, which of a row's coordinates turns it. Empty if all follow the position.
  std::vector<uint8_t> axes{};
  /// A head is this many equal parts, each of which has its share of the pairs within itself.
  size_t parts = 1;

  const Rope& for_context(size_t length) const {
    if (length > longest_context) {
      fail_on(ErrorCode::too_long, "context",
              "past {} tokens this model needs dynamic RoPE scaling, which lowbit lacks; lower {}", longest_context,
              option_name("context"));
    }
    return long_rope && length > longest_short_context ? *long_rope : rope;
  }
};

/// The sizes that layers may differ in.
struct LayerShape {
  size_t ffn_width = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;

  friend bool operator==(const LayerShape&, const LayerShape&) = default;
};

struct LayerSpec {
  size_t window = 0;               ///< How many positions a token sees, its own included; 0 for all.
  std::optional<size_t> rope = 0;  ///< An index into ModelSpec::ropes, or nothing for a layer without positions.
  bool has_experts = false;
  bool is_recurrent = false;  ///< A convolution or a recurrence takes the place of attention.
  /// A size that the family leaves at 0 becomes the model's.
  LayerShape shape{};
  /// The earlier layer whose KV cache this one reads, if it has none of its own.
  std::optional<size_t> kv_source{};
};

struct ExpertsSpec {
  size_t count = 0;  ///< In each layer that has them.
  size_t used = 0;   ///< By each token.
  size_t width = 0;  ///< Of an expert's FFN.
  /// Whether the weights of a token's experts are scaled to a sum of 1.
  bool renormalizes = true;
  /// Whether an expert's weight is the sigmoid of its logit, and not the softmax of all.
  bool scores_by_sigmoid = false;
  float weight_scale = 1;
  size_t shared_width = 0;  ///< Of an FFN that every token also goes through; 0 for none.

  friend bool operator==(const ExpertsSpec&, const ExpertsSpec&) = default;
};

/// The sizes of the recurrent layers. Each value head has a state of [key_size, value_size].
struct RecurrenceSpec {
  size_t taps = 0;  ///< Of the causal convolution.
  size_t key_heads = 0;
  size_t value_heads = 0;
  size_t key_size = 0;
  size_t value_size = 0;
  /// Whether value head h has key head h % key_heads, and not h / (value_heads / key_heads). See HeadTiling.
  bool tiles_heads = false;
};

/// Queries are multiplied by 1 + growth * ln(1 + floor(position / period)), which keeps long attention sharp.
struct AttentionTemperature {
  float growth = 0;
  size_t period = 1;
};

/// How a language model treats the rows of a picture.
struct PictureSpec {
  /// In the layers that have a sliding window. See CacheShape::has_picture_mask.
  bool rows_see_each_other = false;
  Token stand_in = 0;  ///< The token whose per-layer embeddings they take.
};

/// A model's shape and arithmetic, whatever container it came in.
struct ModelSpec {
  std::string family;
  size_t vocabulary = 0;
  size_t trained_context = 0;
  size_t default_context = 0;
  size_t width = 0;
  size_t heads = 0;
  /// The next three are defaults for LayerSpec::shape, which is what blocks read.
  size_t ffn_width = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
  float norm_epsilon = 0;
  float embedding_scale = 1;
  float attention_scale = 0;
  float residual_scale = 1;  ///< Multiplies what each block adds to the residual.
  float logit_divisor = 1;
  float logit_cap = 0;  ///< Unless it is 0, a logit x becomes cap * tanh(x / cap).
  Gate gate = Gate::silu;
  ExpertsSpec experts;
  RecurrenceSpec recurrence;
  AttentionTemperature attention_temperature;
  size_t layer_input_width = 0;   ///< Of the embedding that a token has for each layer, in Gemma 4.
  bool is_bidirectional = false;  ///< Whether each token of a text also sees the later ones.
  bool has_layer_norms = false;   ///< In place of RMS norms.
  /// As in BERT: a block's input has no norm, and its `post_norm` is applied to the residual after the addition.
  bool norms_follow_addition = false;
  std::optional<EmbedderSpec> embedder;
  std::vector<RopeSpec> ropes;
  std::vector<LayerSpec> layers;
  PictureSpec pictures;

  bool has_rope_axes() const { return !ropes.empty() && !ropes.front().axes.empty(); }
  /// Whether a step gives hidden states for pooling, in place of logits.
  bool pools() const { return embedder && !embedder->asks_yes_or_no; }
  /// The floats that a step gives for each row that wants them.
  size_t output_width() const { return pools() ? width : vocabulary; }
};

/// An Error for an embedder or a reranker that has no language head.
inline void require_logits(const ModelSpec& spec) {
  if (!spec.pools()) return;
  fail("this model is {}, so it gives no text and no logits; use lowbit {}",
       spec.embedder->reranks ? "a reranker" : "an embedder", spec.embedder->reranks ? "rerank" : "embed");
}

}  // namespace lowbit
