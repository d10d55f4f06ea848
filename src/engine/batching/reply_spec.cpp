#include "engine/batching/reply_spec.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace lowbit {

size_t ReplySpec::footprint() const {
  size_t bytes = sizeof(ReplySpec) +
                 (prompt.size() + options.stop_tokens.size() + options.suppressed_tokens.size()) * sizeof(Token) +
                 options.biases.size() * sizeof(LogitBias) + (cache_scope ? cache_scope->size() : 0);
  for (const std::string& stop : options.stop_strings) bytes += sizeof(std::string) + stop.size();
  return bytes;
}

void ReplyEvent::append(ReplyEvent next) {
  if (prompt_scores.empty()) prompt_scores = std::move(next.prompt_scores);
  text += next.text;
  std::ranges::move(next.scores, std::back_inserter(scores));
  end = std::move(next.end);
  embedding = std::move(next.embedding);
  next.memory.resize(next.memory.bytes() - std::min(next.memory.bytes(), kBytesPerEvent));
  memory.absorb(std::move(next.memory));
}

}  // namespace lowbit
