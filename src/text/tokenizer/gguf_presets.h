#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer/description.h"

namespace lowbit {

/// What a value of tokenizer.ggml.pre stands for: the parts of a BPE tokenizer.json that GGUF leaves out.
struct GgufPreset {
  /// The first name is the one written to new files.
  std::vector<std::string_view> names;
  /// The splits, applied in order.
  std::vector<step::Split> cuts{};
  bool nfc = false;
  bool ignore_merges = false;
  /// The default if the file has no add_bos_token.
  bool adds_bos = false;
  /// The tokens are spelled as SentencePiece's, not byte by byte.
  bool marks_spaces = false;
};

/// An unknown name is an Error.
const GgufPreset& gguf_preset(std::string_view name);

/// Adds the normalizer and pre-tokenizer steps of a byte-level preset.
void add_preset_steps(const GgufPreset& preset, TokenizerDescription& description);

}  // namespace lowbit
