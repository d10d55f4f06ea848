#include "text/letter_case.h"

#include <utf8proc.h>

#include "text/tokenizer/unicode.h"

namespace lowbit {

std::string lower_case_text(std::string_view text) {
  return std::string(text);
}

}  // namespace lowbit
