#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "text/tokenizer/description.h"

namespace lowbit {

/// What BertNormalizer makes of a character below U+0080: another, or -1 if it is dropped.
inline int bert_normalize_ascii(const step::BertNormalize& options, char letter) {
  if (options.lowercase && letter >= 'A' && letter <= 'Z') return letter | 0x20;
  if (!options.clean || (letter >= ' ' && letter != 0x7F)) return letter;
  return letter == '\t' || letter == '\n' || letter == '\r' ? ' ' : -1;
}

/// Appends what BertNormalizer makes of the character at `at`, and of the combining marks after it, which NFD may
/// reorder. Returns the offset after them.
size_t append_bert_normalized(const step::BertNormalize& options, std::string_view text, size_t at,
                              std::string& output);

}  // namespace lowbit
