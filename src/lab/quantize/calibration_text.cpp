#include "lab/quantize/calibration_text.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/memory.h"

namespace lowbit {

std::vector<Token> tokenize_calibration(const Tokenizer& tokenizer, const Calibration& calibration) {
  if (calibration.text->find_first_not_of(" \t\r\n") == std::string::npos) {
    fail("the calibration text in {} is empty; give some pages like those that the model will see", calibration.origin);
  }
  std::vector<Token> text = tokenizer.encode(*calibration.text);
  if (text.size() < Calibration::kFewestTokens) {
    fail("the calibration text in {} is too short: it has {} tokens, and needs at least {}; give some pages of text",
         calibration.origin, text.size(), Calibration::kFewestTokens);
  }
  return text;
}

Windows hold_out(const Tokenizer& tokenizer, const Calibration& calibration, std::vector<Token>& text) {
  const size_t most = std::min(kHeldOutTokens, text.size() / 5);
  const size_t length = std::min(calibration.window(), most);
  const size_t count = most / length;
  Windows held{.windows = std::vector(count, std::vector<Token>(tokenizer.prefix().begin(), tokenizer.prefix().end())),
               .text_tokens = text.size()};
  for (size_t index = count; index-- > 0;) {
    const auto end = text.begin() + static_cast<ptrdiff_t>((index + 1) * held.text_tokens / count);
    const auto begin = end - static_cast<ptrdiff_t>(length);
    held.windows[index].insert(held.windows[index].end(), begin, end);
    held.windows[index].resize(length);
    text.erase(begin, end);
  }
  return held;
}

/// Short passages see more of the text's topics than whole windows would.
CalibrationTokens sample_calibration(const Tokenizer& tokenizer, const Calibration& calibration,
                                     std::span<const Token> text) {
  constexpr size_t kPassage = 128;
  const size_t passages = ceil_div(calibration.tokens, kPassage);
  const size_t stride = std::max(kPassage, text.size() / passages);
  std::vector<Token> tokens;
  for (size_t first = 0; first < text.size() && tokens.size() < calibration.tokens; first += stride) {
    for (const Token token : text.subspan(first, std::min(kPassage, text.size() - first))) {
      if (tokens.size() % calibration.window() == 0)
        tokens.insert(tokens.end(), tokenizer.prefix().begin(), tokenizer.prefix().end());
      tokens.push_back(token);
    }
  }
  tokens.resize(std::min(tokens.size(), calibration.tokens));
  return {tokens, std::min(calibration.window(), tokens.size()), calibration.context};
}

}  // namespace lowbit
