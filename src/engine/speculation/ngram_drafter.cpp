#include "engine/speculation/ngram_drafter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "model/pictures/picture_tokens.h"

namespace lowbit {
namespace {

constexpr int kNgramSlotBits = 18;
/// N-grams of 1, 2, 4 and 8 tokens are indexed.
constexpr size_t kLongestNgram = 8;

/// Prior acceptance rates for matches of 1, 2, 3 to 4, 5 to 8, 9 to 16, and more tokens.
constexpr std::array kExpectedAcceptanceRates = {0.15, 0.35, 0.55, 0.7, 0.85, 0.93};
constexpr size_t kLongMatch = 17;

size_t class_of_match(size_t length) {
  return std::bit_width(std::min(length, kLongMatch) - 1);
}

}  // namespace

NgramDrafter::NgramDrafter() : acceptance_rates_(kExpectedAcceptanceRates.begin(), kExpectedAcceptanceRates.end()) {}

void NgramDrafter::begin(std::span<const Token> text) {
  text_.clear();
  latest_.assign(size_t{1} << kNgramSlotBits, 0);
  match_ = {};
  for (const Token token : text) extend(token);
}

void NgramDrafter::push(Token token) {
  if (match_.length > 0) acceptance_rates_[class_of_match(match_.length)].record(text_[match_.next] == token);
  extend(token);
}

std::vector<double> NgramDrafter::chances(size_t most) const {
  std::vector<double> chances;
  if (match_.length == 0) return chances;
  for (size_t i = 0; i < most; ++i) chances.push_back(acceptance_rates_[class_of_match(match_.length + i)].rate());
  return chances;
}

std::vector<Token> NgramDrafter::draft(size_t count, const Sampler& /*sampler*/) {
  // If the continuation reaches the end of the text, it is repeated.
  const auto passage = std::span(text_).subspan(match_.next);
  std::vector<Token> draft_tokens(count);
  for (size_t i = 0; i < count; ++i) draft_tokens[i] = passage[i % passage.size()];
  draft_tokens.erase(std::ranges::find_if(draft_tokens, is_picture_row), draft_tokens.end());
  return draft_tokens;
}

/// Appends and indexes a token. The current match is extended if possible, and replaced only by a longer one.
void NgramDrafter::extend(Token token) {
  const bool goes_on = match_.length > 0 && text_[match_.next] == token;
  match_ = goes_on ? Match{match_.next + 1, match_.length + 1} : Match{};
  text_.push_back(token);

  uint64_t hash = 1;
  for (size_t length = 1; length <= std::min(kLongestNgram, text_.size()); ++length) {
    hash = (std::rotl(hash, 32) ^ static_cast<uint32_t>(text_[text_.size() - length])) * 0x9E3779B97F4A7C15;
    if (!std::has_single_bit(length)) continue;
    uint32_t& slot = latest_[hash >> (64 - kNgramSlotBits)];
    const size_t next = std::exchange(slot, static_cast<uint32_t>(text_.size()));
    // Two of this token's n-grams may share a slot.
    if (next == text_.size()) continue;
    if (const Match found = match_before(next); found.length > match_.length) match_ = found;
  }
}

NgramDrafter::Match NgramDrafter::match_before(size_t next) const {
  size_t length = 0;
  while (length < std::min(next, kLongMatch) && text_[next - 1 - length] == text_[text_.size() - 1 - length]) ++length;
  return {next, length};
}

}  // namespace lowbit
