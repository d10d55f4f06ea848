#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/description.h"

namespace lowbit {

/// A text after normalization, which remembers where its bytes came from.
class NormalizedText {
 public:
  NormalizedText(std::string_view original, std::span<const NormalizerStep> steps);

  std::string_view text() const { return text_; }
  /// The offset in the original of an offset in `text()`.
  size_t origin(size_t offset) const;

 private:
  /// One step turned the bytes `before` of its input into the bytes `after` of its output.
  struct Edit {
    size_t before_begin, before_end;
    size_t after_begin, after_end;
  };
  class Editor;

  std::string text_;
  std::vector<std::vector<Edit>> edits_by_step_;
};

}  // namespace lowbit
