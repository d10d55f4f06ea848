#include "engine/sampler.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/exact_math.h"
#include "base/float_mode.h"
#include "engine/logits.h"

namespace lowbit {
namespace {

/// One pass finds each block's largest logit; after it, only blocks that can hold a candidate are read.
constexpr size_t kBlock = 128;
/// A token this much less likely than the best is never drawn. A million of them together have a chance of 1e-6.
constexpr double kNegligible = 1e-12;
/// Below this, the reciprocal of the temperature may overflow.
constexpr double kGreedyTemperature = 1e-6;
constexpr float kLowest = std::numeric_limits<float>::lowest();

void check_range(std::string_view name, double value, double low, double high) {
  if (std::isnan(value) || value < low || value > high) {
    fail("{} is {}, but must be from {} to {}", name, value, low, high);
  }
}

std::span<const float> block_at(std::span<const float> logits, size_t first) {
  return logits.subspan(first, std::min(kBlock, logits.size() - first));
}

}  // namespace

Sampler::Sampler(const SamplingOptions& options)
    : options_(options), seed_(options.seed ? *options.seed : std::random_device()()), random_(seed_) {
  check_range("the temperature", options.temperature, 0, 1000);
  check_range("top-p", options.top_p, 0, 1);
  check_range("min-p", options.min_p, 0, 1);
  check_range("the repeat penalty", options.repeat_penalty, 0.001, 1000);
  check_range("the presence penalty", options.presence_penalty, -1000, 1000);
  check_range("the frequency penalty", options.frequency_penalty, -1000, 1000);
  if (options_.temperature < kGreedyTemperature) {
    options_.temperature = 1;
    options_.top_k = 1;
  }
  if (options_.top_k == 0) options_.top_k = kUnlimited;
}

Token Sampler::sample(std::span<const float> logits, std::span<const Token> history) {
  const StandardFloatMode float_mode;
  logits = penalize(logits, history);
  const float largest = scan_blocks(logits);
  const float min_p_floor = logit_at_ratio(largest, std::max(options_.min_p, kNegligible));
  // Top-p's total counts the tokens that min-p drops afterwards.
  const float floor = options_.top_p < 1 ? logit_at_ratio(largest, kNegligible) : min_p_floor;
  gather(logits, std::max(floor, top_k_floor()));
  keep_top_k();
  weigh(largest);
  if (options_.top_p < 1) {
    keep_top_p();
    std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.logit < min_p_floor; });
  }
  return draw();
}

std::span<const float> Sampler::penalize(std::span<const float> logits, std::span<const Token> history) {
  if (options_.repeat_penalty == 1 && options_.presence_penalty == 0 && options_.frequency_penalty == 0) return logits;
  const auto recent = history.last(std::min(history.size(), options_.penalty_window));
  const auto outside = std::ranges::find_if(recent, [&](Token id) { return static_cast<size_t>(id) >= logits.size(); });
  if (outside != recent.end()) fail("token {} is outside the vocabulary of {}", *outside, logits.size());

  penalized_.assign(logits.begin(), logits.end());
  counts_.resize(logits.size());
  for (const Token token : recent) ++counts_[token];
  for (const Token token : recent) {
    const uint32_t count = std::exchange(counts_[token], 0);
    if (count == 0) continue;
    const double logit = logits[token];
    const double scaled = logit > 0 ? logit / options_.repeat_penalty : logit * options_.repeat_penalty;
    penalized_[token] = static_cast<float>(scaled - options_.presence_penalty - count * options_.frequency_penalty);
  }
  return penalized_;
}

float Sampler::scan_blocks(std::span<const float> logits) {
  block_maxima_.clear();
  for (size_t first = 0; first < logits.size(); first += kBlock) {
    block_maxima_.push_back(largest_logit(block_at(logits, first)));
  }
  const float largest = largest_logit(block_maxima_);
  if (largest < kLowest) fail("no token can be drawn: every logit is minus infinity");
  return largest;
}

/// At least k logits reach the k-th largest of the blocks' maxima.
float Sampler::top_k_floor() {
  if (options_.top_k > block_maxima_.size()) return kLowest;
  scratch_ = block_maxima_;
  const auto kth = scratch_.begin() + static_cast<ptrdiff_t>(options_.top_k - 1);
  std::nth_element(scratch_.begin(), kth, scratch_.end(), std::greater());
  return *kth;
}

/// The logit of a token whose probability is `ratio` times the best one's.
float Sampler::logit_at_ratio(float largest, double ratio) const {
  return static_cast<float>(largest + options_.temperature * exact::log(ratio));
}

void Sampler::gather(std::span<const float> logits, float floor) {
  candidates_.clear();
  for (size_t first = 0; first < logits.size(); first += kBlock) {
    if (block_maxima_[first / kBlock] < floor) continue;
    auto token = static_cast<Token>(first);
    for (const float logit : block_at(logits, first)) {
      if (logit >= floor) candidates_.push_back({logit, token, 0});
      ++token;
    }
  }
}

void Sampler::keep_top_k() {
  if (options_.top_k >= candidates_.size()) return;
  const auto end = candidates_.begin() + static_cast<ptrdiff_t>(options_.top_k);
  std::partial_sort(candidates_.begin(), end, candidates_.end());
  candidates_.erase(end, candidates_.end());
}

void Sampler::weigh(float largest) {
  scratch_.resize(candidates_.size());
  std::ranges::transform(candidates_, scratch_.begin(), &Candidate::logit);
  exponentiate(scratch_, largest, static_cast<float>(1 / options_.temperature), scratch_);
  for (size_t i = 0; i < candidates_.size(); ++i) candidates_[i].weight = scratch_[i];
}

/// Sorts a band of weights at a time, from the top, and stops at the band in which the nucleus ends.
void Sampler::keep_top_p() {
  const double wanted = options_.top_p * total_weight();
  double kept = 0;
  auto next = candidates_.begin();
  for (float band = 0x1p-6F; next != candidates_.end(); band *= 0x1p-3F) {
    const auto band_end = std::partition(next, candidates_.end(), [&](const Candidate& c) { return c.weight >= band; });
    std::sort(next, band_end);
    while (next != band_end) {
      kept += (next++)->weight;
      if (kept >= wanted) {
        candidates_.erase(next, candidates_.end());
        return;
      }
    }
  }
}

double Sampler::total_weight() const {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;
  return total;
}

Token Sampler::draw() {
  // The standard fixes the generator's output, but not what its distributions make of it.
  const double uniform = static_cast<double>(random_() >> 11) * 0x1p-53;
  double remaining = uniform * total_weight();
  for (const Candidate& candidate : candidates_) {
    remaining -= candidate.weight;
    if (remaining < 0) return candidate.token;
  }
  return candidates_.back().token;
}

}  // namespace lowbit
