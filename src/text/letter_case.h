#pragma once

#include <string>
#include <string_view>

namespace lowbit {

/// Each character in lower case. Bytes that are not UTF-8 stay as they are.
std::string lower_case_text(std::string_view text);

}  // namespace lowbit
