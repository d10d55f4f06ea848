#include "text/tokenizer/description.h"

namespace lowbit {

PairFraming bert_framing(Token separator) {
  return {{separator}, 1};
}

PairFraming roberta_framing(Token separator) {
  return {{separator, separator}, std::nullopt};
}

PairFraming repeated_framing(const TokenizerDescription& description) {
  PairFraming framing{description.suffix, description.suffix.size()};
  framing.separator.insert(framing.separator.end(), description.prefix.begin(), description.prefix.end());
  return framing;
}

std::vector<PreTokenizerStep> unigram_steps(bool drops_white_space, bool adds_prefix) {
  const std::string mark(kSpaceMark);
  std::vector<PreTokenizerStep> steps;
  if (drops_white_space) steps.emplace_back(step::SplitWords{});
  steps.emplace_back(step::Replace{" ", mark});
  if (adds_prefix) steps.emplace_back(step::Prepend{mark, step::Prepend::When::if_absent});
  steps.emplace_back(step::Split{step::Split::At::string, mark, step::Split::Behavior::merged_with_next});
  return steps;
}

}  // namespace lowbit
