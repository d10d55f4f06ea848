#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "base/token.h"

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
  double frequency_penalty = 0;    ///< The same, for each time that it occurs.
  size_t penalty_window = 64;      ///< How many tokens are recent, the prompt's included.
  std::optional<uint64_t> seed{};  ///< Random when unset.
};

/// Draws tokens. One seed gives the same tokens on every CPU and with every C library; ties go to the lower id.
class Sampler {
 public:
  /// An option out of its range is an Error.
  explicit Sampler(const SamplingOptions& options);

  /// `history` is the sequence so far. A logit of minus infinity bans its token.
  Token sample(std::span<const float> logits, std::span<const Token> history = {});

  uint64_t seed() const { return seed_; }

 private:
  struct Candidate {
    float logit;
    Token token;
    float weight;

    /// Likeliest first. The order is total, so any sorting algorithm gives the same result.
    bool operator<(const Candidate& other) const {
      return logit != other.logit ? logit > other.logit : token < other.token;
    }
  };

  std::span<const float> penalize(std::span<const float> logits, std::span<const Token> history);
  float scan_blocks(std::span<const float> logits);
  float top_k_floor();
  float logit_at_ratio(float largest, double ratio) const;
  void gather(std::span<const float> logits, float floor);
  void keep_top_k();
  void weigh(float largest);
  void keep_top_p();
  double total_weight() const;
  Token draw();

  SamplingOptions options_;
  uint64_t seed_;
  std::mt19937_64 random_;
  std::vector<float> penalized_;
  std::vector<uint32_t> counts_;  ///< Per token; all zero between calls.
  std::vector<float> block_maxima_;
  std::vector<float> scratch_;
  std::vector<Candidate> candidates_;
};

}  // namespace lowbit
