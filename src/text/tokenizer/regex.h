#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

struct pcre2_real_code_8;

namespace lowbit {

/// A pattern of tokenizer.json, run by PCRE2 with the meaning that it has in Oniguruma, which `tokenizers` uses.
/// Syntax on which the two disagree is translated or refused.
class Regex {
 public:
  explicit Regex(std::string_view pattern);

  /// Successive matches, none of them empty, in valid UTF-8.
  std::vector<TextRange> find_all(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace lowbit
