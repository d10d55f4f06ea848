#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "base/token.h"
#include "text/sampling_options.h"

namespace lowbit {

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
    double error;  ///< A bound on the absolute error of `value`.
  };

  struct Reached {
    Token token;
    double sum;  ///< The cumulative weight, including this token's.
  };

  void split_into_blocks(std::span<const float> logits);
  void penalize(std::span<const float> logits, std::span<const Token> history);
  void scan_blocks();
  float logit_at_ratio(double ratio) const;
  float top_k_floor();
  /// Fills `block_weights_` from the logits >= `floor`, and sums them. Blocks below `light` are only estimated.
  Estimate weigh_blocks(float floor, float light);

  /// Sets the candidates to the tokens in [first_block, end_block) with logits >= `floor`, in order of id.
  void gather(float floor, size_t first_block = 0, size_t end_block = kUnlimited);
  void keep_top_k();
  /// Computes each candidate's unnormalized probability, and returns their sum.
  double weigh();
  int band_of(const Candidate& candidate) const;
  void sum_bands();
  /// The candidate at which the cumulative weight, likeliest first, reaches `wanted`, or else the last. Call
  /// `sum_bands` first. Only the band of logits that holds the answer is sorted.
  Reached ranked_at(double wanted);

  /// These two return nothing if the error in `total` could change which token is drawn.
  std::optional<Token> draw_by_blocks(double uniform, Estimate total, float floor);
  std::optional<Token> draw_from_the_top(double uniform, Estimate total, float floor);
  Token draw_from_nucleus(double uniform, double wanted, float floor);
  /// The candidate at which the cumulative weight, in the present order, passes `point`, or else the last.
  Token candidate_at(double point) const;

  SamplingOptions options_;
  uint64_t seed_;
  std::mt19937_64 random_;
  float inverse_temperature_ = 1;

  std::vector<std::span<const float>> blocks_;  ///< Views of the caller's logits, or of `penalized_` if penalized.
  std::vector<float> penalized_;
  std::vector<uint32_t> counts_;  ///< Per token; all zero between calls.
  std::vector<float> block_maxima_;
  std::vector<double> block_weights_;
  float largest_ = 0;
  std::vector<Candidate> candidates_;
  std::vector<double> band_weights_;  ///< The candidates' total weight per band, up to the last non-empty band.
  struct {
    std::vector<float> floats;
    std::vector<Token> tokens;
    std::vector<Candidate> band;
  } scratch_;
};

}  // namespace lowbit
