#include "engine/sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/exact_math.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "engine/sampling/logits.h"
#include "model/check_tokens.h"

namespace lowbit {
namespace {

/// A token this much less likely than the best is never drawn. A million of them together have a chance of 1e-6.
constexpr double kNegligible = 1e-12;
/// The weight of a block with no token more likely than this, beside the best, is at first only estimated.
constexpr double kLight = 0x1p-10;
/// Below this, the reciprocal of the temperature may overflow.
constexpr double kGreedyTemperature = 1e-6;
constexpr int kBands = 1024;
constexpr float kLowest = std::numeric_limits<float>::lowest();

void check_range(std::string_view name, double value, double low, double high) {
  if (std::isnan(value) || value < low || value > high) {
    fail_on(ErrorCode::out_of_range, name, "{} is {}, but must be from {} to {}", name, value, low, high);
  }
}

std::optional<Token> if_same(Token first, Token second) {
  return first == second ? std::optional(first) : std::nullopt;
}

}  // namespace

Sampler::Sampler(const SamplingOptions& options)
    : options_(options), seed_(options.seed ? *options.seed : std::random_device()()), random_(seed_) {
  check_range("temperature", options.temperature, 0, 1000);
  check_range("top_p", options.top_p, 0, 1);
  check_range("min_p", options.min_p, 0, 1);
  check_range("repeat_penalty", options.repeat_penalty, 0.001, 1000);
  check_range("presence_penalty", options.presence_penalty, -1000, 1000);
  check_range("frequency_penalty", options.frequency_penalty, -1000, 1000);
  if (options_.temperature < kGreedyTemperature) {
    options_.temperature = 1;
    options_.top_k = 1;
  }
  if (options_.top_k == 0) options_.top_k = kUnlimited;
  inverse_temperature_ = static_cast<float>(1 / options_.temperature);
}

Token Sampler::sample(std::span<const float> logits, std::span<const Token> history) {
  const StandardFloatMode float_mode;
  split_into_blocks(logits);
  penalize(logits, history);
  scan_blocks();
  const bool has_top_p = options_.top_p < 1;
  const float min_p_floor = logit_at_ratio(std::max(options_.min_p, kNegligible));
  // Top-p's total counts the tokens that min-p drops afterwards.
  const float floor = has_top_p ? logit_at_ratio(kNegligible) : min_p_floor;

  // The standard fixes the generator's output, but not what its distributions make of it.
  const double uniform = static_cast<double>(random_() >> 11) * 0x1p-53;

  if (options_.top_k >= logits.size()) {
    // Weighing every token takes long, and an estimate of the light ones mostly leaves no doubt.
    for (float light = logit_at_ratio(kLight);; light = kLowest) {
      const Estimate total = weigh_blocks(floor, light);
      const auto token =
          has_top_p ? draw_from_the_top(uniform, total, min_p_floor) : draw_by_blocks(uniform, total, floor);
      if (token) return *token;
    }
  }
  gather(std::max(floor, top_k_floor()));
  keep_top_k();
  const double total = weigh();
  return has_top_p ? draw_from_nucleus(uniform, options_.top_p * total, min_p_floor) : candidate_at(uniform * total);
}

size_t Sampler::footprint() const {
  const auto bytes_of = [](const auto&... buffers) { return ((buffers.capacity() * sizeof(buffers[0])) + ...); };
  return bytes_of(penalized_, counts_, candidates_, scratch_.floats, scratch_.tokens, scratch_.band);
}

void Sampler::split_into_blocks(std::span<const float> logits) {
  blocks_.resize(ceil_div(logits.size(), kLogitBlock));
  for (std::span<const float>& block : blocks_) {
    block = logits.first(std::min(kLogitBlock, logits.size()));
    logits = logits.subspan(block.size());
  }
}

void Sampler::penalize(std::span<const float> logits, std::span<const Token> history) {
  if (options_.repeat_penalty == 1 && options_.presence_penalty == 0 && options_.frequency_penalty == 0) return;
  const auto recent = history.last(std::min(history.size(), options_.penalty_window));
  check_prompt_tokens(recent, true, logits.size());
  penalized_.resize(logits.size());
  counts_.resize(logits.size());
  for (const Token token : recent) {
    if (!is_picture_row(token)) ++counts_[token];
  }
  for (const Token token : recent) {
    if (is_picture_row(token)) continue;
    const uint32_t count = std::exchange(counts_[token], 0);
    if (count == 0) continue;
    std::span<const float>& block = blocks_[token / kLogitBlock];
    if (float* copy = &penalized_[token / kLogitBlock * kLogitBlock]; block.data() != copy) {
      std::ranges::copy(block, copy);
      block = {copy, block.size()};
    }
    const double logit = logits[token];
    const double scaled = logit > 0 ? logit / options_.repeat_penalty : logit * options_.repeat_penalty;
    penalized_[token] = static_cast<float>(scaled - options_.presence_penalty - count * options_.frequency_penalty);
  }
}

/// After this pass, only blocks that can hold a candidate are read.
void Sampler::scan_blocks() {
  block_maxima_.resize(blocks_.size());
  std::ranges::transform(blocks_, block_maxima_.begin(), largest_logit);
  largest_ = largest_logit(block_maxima_);
  if (largest_ < kLowest) fail("no token can be drawn: every logit is minus infinity");
}

/// The logit of a token whose probability is `ratio` times the best one's.
float Sampler::logit_at_ratio(double ratio) const {
  return static_cast<float>(largest_ + options_.temperature * exact::log(ratio));
}

/// At least k logits reach the k-th largest of the blocks' maxima.
float Sampler::top_k_floor() {
  if (options_.top_k > block_maxima_.size()) return kLowest;
  scratch_.floats.resize(options_.top_k);
  std::ranges::partial_sort_copy(block_maxima_, scratch_.floats, std::greater());
  return scratch_.floats.back();
}

Sampler::Estimate Sampler::weigh_blocks(float floor, float light) {
  block_weights_.assign(blocks_.size(), 0);
  Estimate total{};
  for (size_t block = 0; block < blocks_.size(); ++block) {
    if (block_maxima_[block] < floor) continue;
    const bool is_light = block_maxima_[block] < light;
    const auto weight_of = is_light ? estimate_sum_exp_at_least : sum_exp_at_least;
    total.value += block_weights_[block] = weight_of(blocks_[block], largest_, inverse_temperature_, floor);
    if (is_light) total.error += kEstimateError * block_weights_[block];
  }
  return total;
}

void Sampler::gather(float floor, size_t first_block, size_t end_block) {
  std::vector<Token>& tokens = scratch_.tokens;
  tokens.clear();
  for (size_t block = first_block; block < std::min(end_block, blocks_.size()); ++block) {
    if (block_maxima_[block] < floor) continue;
    list_tokens_at_least(blocks_[block], floor, static_cast<Token>(block * kLogitBlock), tokens);
  }
  candidates_.resize(tokens.size());
  std::ranges::transform(tokens, candidates_.begin(), [&](Token token) {
    return Candidate{blocks_[token / kLogitBlock][token % kLogitBlock], token, 0};
  });
}

void Sampler::keep_top_k() {
  if (options_.top_k >= candidates_.size()) return;
  const auto end = candidates_.begin() + static_cast<ptrdiff_t>(options_.top_k);
  std::partial_sort(candidates_.begin(), end, candidates_.end());
  candidates_.erase(end, candidates_.end());
}

double Sampler::weigh() {
  std::vector<float>& weights = scratch_.floats;
  weights.resize(candidates_.size());
  std::ranges::transform(candidates_, weights.begin(), &Candidate::logit);
  exponentiate(weights, largest_, inverse_temperature_, weights);
  double total = 0;
  for (size_t i = 0; i < candidates_.size(); ++i) total += candidates_[i].weight = weights[i];
  return total;
}

/// A band is 1/32 wide in the logarithm of a weight, so together they reach below kNegligible.
int Sampler::band_of(const Candidate& candidate) const {
  return static_cast<int>(std::min<float>((largest_ - candidate.logit) * inverse_temperature_ * 32, kBands - 1));
}

void Sampler::sum_bands() {
  band_weights_.assign(kBands, 0);
  for (const Candidate& candidate : candidates_) band_weights_[band_of(candidate)] += candidate.weight;
  while (band_weights_.back() == 0) band_weights_.pop_back();
}

Sampler::Reached Sampler::ranked_at(double wanted) {
  double sum = 0;
  int band = 0;
  while (band + 1 < std::ssize(band_weights_) && sum + band_weights_[band] < wanted) sum += band_weights_[band++];

  std::vector<Candidate>& members = scratch_.band;
  members.clear();
  for (const Candidate& candidate : candidates_) {
    if (band_of(candidate) == band) members.push_back(candidate);
  }
  std::sort(members.begin(), members.end());
  for (const Candidate& member : members) {
    sum += member.weight;
    if (sum >= wanted) return {member.token, sum};
  }
  return {members.back().token, sum};
}

/// Finds the block by its weight, and then the token in it.
std::optional<Token> Sampler::draw_by_blocks(double uniform, Estimate total, float floor) {
  size_t last = blocks_.size() - 1;
  while (block_weights_[last] == 0) --last;
  double point = uniform * total.value;
  size_t block = 0;
  while (block < last && point >= block_weights_[block]) point -= block_weights_[block++];
  gather(floor, block, block + 1);
  const double weight = weigh();
  if (total.error > 0 && (point < total.error || point + total.error >= weight)) return std::nullopt;
  return if_same(candidate_at(point - total.error), candidate_at(point + total.error));
}

/// A nucleus may hold thousands of tokens, but most draws fall on the first few. So it is gathered only as far as it
/// takes to be sure of the token.
std::optional<Token> Sampler::draw_from_the_top(double uniform, Estimate total, float floor) {
  const double least = options_.top_p * (total.value - total.error);
  const double most = options_.top_p * (total.value + total.error);
  for (double ratio = 0x1p-8;; ratio /= 8) {
    const float trial = std::max(floor, logit_at_ratio(ratio));
    gather(trial);
    const double gathered = weigh();
    if (gathered >= most || trial == floor) {
      const Token token = draw_from_nucleus(uniform, least, floor);
      return most == least ? token : if_same(token, draw_from_nucleus(uniform, most, floor));
    }
    // The nucleus outweighs its share by less than a token not yet gathered, so by less than `ratio` but for rounding.
    const double highest_point = uniform * (most + 1.01 * ratio);
    if (options_.min_p == 0 && highest_point < gathered) {
      sum_bands();
      const Reached drawn = ranked_at(std::nextafter(uniform * least, least));
      if (highest_point < drawn.sum) return drawn.token;
    }
    if (ratio < total.error) return std::nullopt;
  }
}

/// Draws among the likeliest candidates that together weigh `wanted`, but for those below `floor`.
Token Sampler::draw_from_nucleus(double uniform, double wanted, float floor) {
  std::erase_if(candidates_, [=](const Candidate& candidate) { return candidate.logit < floor; });
  sum_bands();
  const double total = ranked_at(wanted).sum;
  return ranked_at(std::nextafter(uniform * total, total)).token;
}

Token Sampler::candidate_at(double point) const {
  for (const Candidate& candidate : candidates_) {
    point -= candidate.weight;
    if (point < 0) return candidate.token;
  }
  return candidates_.back().token;
}

}  // namespace lowbit
