#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

namespace lowbit {

constexpr size_t kUnlimited = std::numeric_limits<size_t>::max();

/// Applied in the order of `transformers`: penalties, temperature, top-k, top-p, min-p.
struct SamplingOptions {
  double temperature = 0.8;  ///< 0 takes the likeliest token.
  size_t top_k = 40;         ///< 0 keeps all.
  double top_p = 0.95;
  double min_p = 0;
  double repeat_penalty = 1;       ///< Divides a recent token's logit, or multiplies it if negative.
  double presence_penalty = 0;     ///< Subtracted from a recent token's logit.
  double frequency_penalty = 0;    ///< Subtracted from a recent token's logit once per occurrence.
  size_t penalty_window = 64;      ///< How many tokens are recent, the prompt's included.
  std::optional<uint64_t> seed{};  ///< Random when unset.
};

}  // namespace lowbit
