#pragma once

#include <string_view>

namespace lowbit {

/// What to do in lowbit in place of a command, flag or setting of llama.cpp's or Ollama's. Empty for any other word.
std::string_view advice_for_habit(std::string_view word);

}  // namespace lowbit
