#pragma once

#include <optional>
#include <string>

#include "base/thread_pool.h"
#include "io/ternary_rows.h"
#include "model/load/config.h"
#include "model/load/tensor_source.h"
#include "model/model.h"

namespace lowbit {

/// Detects which of a model's projections are ternary with one scale per row, and how to decode them.
class TernaryPolicy {
 public:
  TernaryPolicy(const Checkpoint& checkpoint, const Config& config, const LoadOptions& options, ThreadPool& pool);

  struct Taken {
    const Tensor* tensor;
    std::optional<TernaryRows> rows{};
    float bias_scale = 1;  ///< One kind of checkpoint adds its bias before it applies the weights' scale.
  };

  /// Takes a projection's weights, ternary or not, and the scale that goes with them.
  /// `shape` is [outputs, inputs], or [experts, outputs, inputs].
  Taken take(TensorSource& source, const std::string& name, const std::vector<size_t>& shape) const;

 private:
  /// What "quantization_config" says of the weights.
  enum class Scheme { none, divide_by_scale, multiply_by_scale, round_on_loading };

  static Scheme read_scheme(const Config& config);
  Taken take_scaled(TensorSource& source, const std::string& name, size_t outputs, size_t inputs) const;
  bool all_rows_are_ternary(const TernaryRows& rows, const Tensor& tensor) const;
  float mean_magnitude(const Tensor& tensor) const;

  const Checkpoint& checkpoint_;
  ThreadPool& pool_;
  Scheme scheme_;
  bool wants_floats_lowered_;
};

/// The encoding that a family of ternary kernels reads: "i2_s", "tl1", "tl2", or "popcount". Null for "auto" and "".
const Encoding* ternary_encoding_named(std::string_view kernel);

}  // namespace lowbit
