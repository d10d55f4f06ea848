#include "engine/speculation/speculator.h"

#include <algorithm>
#include <utility>

#include "base/stopwatch.h"
#include "model/model.h"

namespace lowbit {

Speculator::Speculator(std::vector<std::unique_ptr<Drafter>> drafters, SpeculationOptions options)
    : drafters_(std::move(drafters)),
      max_draft_length_(std::min(options.max_draft_length, kMaxDraftLength)),
      clock_(std::move(options.clock)),
      policy_(drafters_.size()) {
  if (!clock_) clock_ = [stopwatch = Stopwatch()] { return stopwatch.seconds(); };
}

size_t Speculator::hidden_states_wanted() const {
  size_t most = 0;
  for (size_t index = 0; index < drafters_.size(); ++index) {
    const Drafter& drafter = *drafters_[index];
    if (drafter.hidden_states_wanted() > most && policy_.expects_gain(index, drafter.chances(max_draft_length_)))
      most = drafter.hidden_states_wanted();
  }
  return most;
}

void Speculator::begin(const Sequence& sequence) {
  for (const auto& drafter : drafters_) {
    drafter->follow(sequence.id());
    drafter->begin(sequence.tokens());
  }
  has_advanced_ = false;
}

void Speculator::forget_text() {
  for (const auto& drafter : drafters_) drafter->begin({});
}

bool Speculator::prefill_batch() {
  for (size_t index = 0; index < drafters_.size() && !has_advanced_; ++index) {
    Drafter& drafter = *drafters_[index];
    if (drafter.backlog() == 0 || !policy_.expects_gain(index, drafter.chances(max_draft_length_))) continue;
    const double start = clock_();
    const size_t tokens = drafter.prefill();
    policy_.record_prefill(index, tokens, clock_() - start);
    return true;
  }
  return false;
}

std::span<const float> Speculator::advance(Sequence& sequence, Token token, const Sampler& sampler, size_t tokens_left,
                                           const ForcedTokens& forced) {
  has_advanced_ = true;
  for (const auto& drafter : drafters_) drafter->push(token);
  if (const std::span<const float> logits = sequence.append_if_drafted(token); !logits.empty()) {
    if (!is_draft_forced_) policy_.record_accepted(plan_.drafter);
    ++counts_.accepted;
    return logits;
  }
  const size_t most = std::min({max_draft_length_, tokens_left - 1, sequence.room_for_draft()});
  std::vector<Token> draft_tokens = forced ? forced(most) : std::vector<Token>();
  is_draft_forced_ = !draft_tokens.empty();
  if (!is_draft_forced_) draft_tokens = draft(most, sampler);
  // A draft model may sample a padding id that the target model lacks.
  const size_t vocabulary = sequence.context().model().spec().vocabulary;
  std::ranges::replace_if(
      draft_tokens, [&](Token draft_token) { return static_cast<size_t>(draft_token) >= vocabulary; }, 0);
  counts_.drafted += draft_tokens.size();
  const double start = clock_();
  const std::span<const float> logits = sequence.append_with_draft(token, draft_tokens);
  if (!is_draft_forced_) policy_.record_step(plan_, clock_() - start);
  return logits;
}

DraftCounts Speculator::take_counts() {
  return std::exchange(counts_, {});
}

std::vector<Token> Speculator::draft(size_t most, const Sampler& sampler) {
  std::vector<DraftOffer> offers;
  offers.reserve(drafters_.size());
  for (const auto& drafter : drafters_) offers.push_back({drafter->chances(most), drafter->backlog()});
  plan_ = policy_.plan(offers);
  if (plan_.length == 0) return {};

  const double start = clock_();
  std::vector<Token> draft_tokens = drafters_[plan_.drafter]->draft(plan_.length, sampler);
  plan_.length = draft_tokens.size();
  if (plan_.length > 0) policy_.record_drafting(plan_, offers[plan_.drafter].backlog, clock_() - start);
  return draft_tokens;
}

}  // namespace lowbit
