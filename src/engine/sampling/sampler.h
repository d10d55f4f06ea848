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
  /// The bytes of its buffers that can grow as large as the vocabulary.
  size_t footprint() const;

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

  struct Estimate {
    double value;
    double error;  ///< At most this, either way.
  };

  struct Reached {
    Token token;
    double sum;  ///< Its own weight included.
  };

  void split_into_blocks(std::span<const float> logits);
  void penalize(std::span<const float> logits, std::span<const Token> history);
  void scan_blocks();
  float logit_at_ratio(double ratio) const;
  float top_k_floor();
  /// Fills `block_weights_` from the logits that reach `floor`, and sums them. Blocks below `light` are estimated.
  Estimate weigh_blocks(float floor, float light);

  /// The candidates become the tokens of some blocks that reach `floor`, in the order of their ids.
  void gather(float floor, size_t first_block = 0, size_t end_block = kUnlimited);
  void keep_top_k();
  /// Gives the candidates their weights, and returns the sum.
  double weigh();
  int band_of(const Candidate& candidate) const;
  void sum_bands();
  /// After that: where the sum of the candidates' weights, likeliest first, reaches `wanted`; or else its end. Only the
  /// band of logits in which that happens is sorted.
  Reached ranked_at(double wanted);

  /// These two give no token if it depends on the total's error.
  std::optional<Token> draw_by_blocks(double uniform, Estimate total, float floor);
  std::optional<Token> draw_from_the_top(double uniform, Estimate total, float floor);
  Token draw_from_nucleus(double uniform, double wanted, float floor);
  /// The candidate with which the sum of weights, in their present order, passes `point`; or else the last.
  Token candidate_at(double point) const;

  SamplingOptions options_;
  uint64_t seed_;
  std::mt19937_64 random_;
  float inverse_temperature_ = 1;

  std::vector<std::span<const float>> blocks_;  ///< In the caller's row, or where a penalty applies, in `penalized_`.
  std::vector<float> penalized_;
  std::vector<uint32_t> counts_;  ///< Per token; all zero between calls.
  std::vector<float> block_maxima_;
  std::vector<double> block_weights_;
  float largest_ = 0;
  std::vector<Candidate> candidates_;
  std::vector<double> band_weights_;  ///< Of the candidates, up to the last band that has any.
  struct {
    std::vector<float> floats;
    std::vector<Token> tokens;
    std::vector<Candidate> band;
  } scratch_;
};

}  // namespace lowbit
