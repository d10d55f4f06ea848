#include "lab/eval/scorer.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/exact_math.h"
#include "base/float_mode.h"
#include "engine/sampling/logits.h"
#include "model/check_tokens.h"

namespace lowbit {
namespace {

/// A bijection in either argument, so a change to any one word changes the final hash.
uint64_t mix(uint64_t hash, uint64_t word) {
  return std::rotl((hash ^ word) * 0x9E3779B97F4A7C15, 29) + 1;
}

uint64_t hash_row(std::span<const float> logits) {
  const auto bits = [&](size_t i) -> uint64_t { return std::bit_cast<uint32_t>(logits[i]); };
  uint64_t hash = logits.size() % 2 == 0 ? 0 : mix(0, bits(logits.size() - 1));
  for (size_t i = 0; i + 1 < logits.size(); i += 2) hash = mix(hash, bits(i) | bits(i + 1) << 32);
  return hash;
}

ptrdiff_t index_of(std::span<const float> logits, float logit) {
  return std::ranges::find(logits, logit) - logits.begin();
}

}  // namespace

Scorer::Scorer(size_t vocabulary, ThreadPool& pool)
    : vocabulary_(vocabulary), pool_(pool), weights_(pool.size(), std::vector<float>(vocabulary)) {}

Scorer::Score Scorer::score_row(Token target, std::span<const float> logits, std::span<const float> reference,
                                std::span<float> weights) {
  check_tokenizer_fits(target, logits.size());
  const LogSoftmax ours(logits, weights);
  Score score{.loss = -ours.log_probability(logits[target]), .hash = hash_row(logits)};
  if (reference.empty()) return score;

  const LogSoftmax theirs(reference, weights);
  double gap = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    if (weights[i] > 0) gap += weights[i] * (static_cast<double>(reference[i]) - logits[i]);
  }
  score.kl = gap / theirs.total_weight + (ours.log_normalizer - theirs.log_normalizer);
  score.reference_loss = -theirs.log_probability(reference[target]);
  score.agreements = index_of(logits, ours.largest) == index_of(reference, theirs.largest) ? 1 : 0;
  return score;
}

std::vector<Scorer::Score> Scorer::add(std::span<const Token> targets, std::span<const float> logits,
                                       std::span<const float> reference) {
  const StandardFloatMode float_mode;
  has_reference_ = !reference.empty();
  std::vector<Score> scores(targets.size());
  pool_.for_each(targets.size(), [&](size_t row, int worker) {
    const auto row_of = [&](std::span<const float> all) { return all.subspan(row * vocabulary_, vocabulary_); };
    scores[row] =
        score_row(targets[row], row_of(logits), has_reference_ ? row_of(reference) : reference, weights_[worker]);
  });
  for (const Score& score : scores) {
    total_.loss += score.loss;
    total_.reference_loss += score.reference_loss;
    total_.kl += score.kl;
    total_.agreements += score.agreements;
    total_.hash = mix(total_.hash, score.hash);
  }
  tokens_ += targets.size();
  return scores;
}

Evaluation Scorer::result() const {
  if (tokens_ == 0) fail("there are no tokens to score");
  const StandardFloatMode float_mode;
  const auto count = static_cast<double>(tokens_);
  Evaluation evaluation{exact::exp(total_.loss / count), tokens_, total_.hash, std::nullopt};
  if (has_reference_) {
    // Rounding can take the divergence of nearly equal models below zero.
    evaluation.divergence = {std::max(total_.kl / count, 0.0), static_cast<double>(total_.agreements) / count,
                             exact::exp(total_.reference_loss / count)};
  }
  return evaluation;
}

}  // namespace lowbit
