#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "text/tokenizer/description.h"
#include "text/tokenizer/regex.h"

namespace lowbit {

/// Cuts normalized text into words, spelled as the vocabulary spells them. No token spans two words.
class PreTokenizer {
 public:
  using WordSink = std::function<void(std::string_view word)>;

  explicit PreTokenizer(std::vector<PreTokenizerStep> steps);

  /// `at_start` says that nothing comes before `text`, not even an added token.
  void split(std::string_view text, bool at_start, const WordSink& sink) const { run(0, text, at_start, sink); }

 private:
  struct Stage {
    PreTokenizerStep step;
    std::optional<Regex> regex;
  };

  /// Passes a word through the stages from `index` on.
  void run(size_t index, std::string_view word, bool at_start, const WordSink& sink) const;

  std::vector<Stage> stages_;
};

}  // namespace lowbit
