#include "base/option_names.h"

#include <algorithm>
#include <atomic>

#include <fmt/format.h>

namespace lowbit {
namespace {

std::atomic<bool> spells_flags = false;

std::string flag_of(std::string_view option) {
  if (option == "context") return "-c";
  if (option == "threads") return "-t";
  std::string flag = fmt::format("--{}", option);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

}  // namespace

void spell_options_as_flags() {
  spells_flags = true;
}

std::string option_name(std::string_view option) {
  return spells_flags ? flag_of(option) : fmt::format("the option {}", option);
}

std::string option_setting(std::string_view option, std::string_view value) {
  return spells_flags ? fmt::format("{} {}", flag_of(option), value) : fmt::format("{}={}", option, value);
}

}  // namespace lowbit
