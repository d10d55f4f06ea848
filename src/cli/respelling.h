#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"

namespace lowbit {

/// CLI11 knows llama.cpp's long names, such as -sys, only behind two dashes. A positional name gets them too.
std::string name_in_cli11(const std::string& name);

struct RespelledArguments {
  std::vector<std::string> words;
  bool asks_for_help;
};

/// Rewrites a command's arguments so that CLI11 reads them as llama.cpp would. Each operand goes behind its positional
/// name, since CLI11 would take one such as "[a,b]" for a list. An unknown flag is a UsageError that names the nearest.
RespelledArguments respell_arguments(std::string_view command, const Options& options,
                                     std::span<const std::string> arguments);

}  // namespace lowbit
