#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "lab/eval/likelihood.h"

namespace lowbit {

class Tokenizer;

constexpr size_t kKeysPerTrial = 5;

/// Where a trial's key lies: 0 is the start of the text, and 1 its end.
constexpr double key_depth(size_t key) {
  return (static_cast<double>(key) + 0.5) / kKeysPerTrial;
}

struct RetrievalOptions {
  size_t length = 0;  ///< In tokens, including a question and its answer.
  size_t trials = 0;
  uint32_t seed = 0;
  /// The text to hide the keys in. Each trial takes the next part, wrapping around. By default it is generated.
  std::optional<std::string_view> filler{};
};

/// For each key: the text that hides them all, the question, and the key as the tokens to score.
using RetrievalTrial = std::vector<Continuation>;

/// The trials are the same on every machine, and more trials only append. Too short a length or filler is an Error.
std::vector<RetrievalTrial> make_retrieval_trials(const Tokenizer& tokenizer, const RetrievalOptions& options);

/// An entry per question, by trial and then by depth.
struct RetrievalScores {
  std::vector<double> correct;  ///< 1 if greedy decoding gives the key, else 0.
  std::vector<double> log_probability;
};

RetrievalScores run_retrieval(std::span<const RetrievalTrial> trials, Context& context,
                              const JobProgress& progress = {});

}  // namespace lowbit
