#pragma once

#include <span>
#include <vector>

#include "lab/eval/perplexity.h"
#include "lab/quantize/calibration_pass.h"
#include "lab/quantize/quantize.h"
#include "text/tokenizer.h"

namespace lowbit {

/// The tokens of `calibration.text`. An Error if they are too few.
std::vector<Token> tokenize_calibration(const Tokenizer& tokenizer, const Calibration& calibration);

/// The most tokens that `hold_out` takes.
inline constexpr size_t kHeldOutTokens = 2048;

/// Takes some windows out of the text, spread over it and at most a fifth of it, to measure the result on.
Windows hold_out(const Tokenizer& tokenizer, const Calibration& calibration, std::vector<Token>& text);

/// Passages from all over the text, in windows that each begin as the model expects.
CalibrationTokens sample_calibration(const Tokenizer& tokenizer, const Calibration& calibration,
                                     std::span<const Token> text);

}  // namespace lowbit
