#include "ops/tuning_options.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "base/error.h"
#include "base/names.h"
#include "base/split_list.h"
#include "os/environment.h"

namespace lowbit {
namespace {

struct FixedChoice {
  std::string_view name;
  std::optional<size_t> TuningOptions::* value;
  size_t least;
  size_t most;
};

constexpr FixedChoice kFixedChoices[] = {{"streams", &TuningOptions::streams, 1, 4},
                                         {"prefetch", &TuningOptions::prefetch_bytes, 0, 65536},
                                         {"panel", &TuningOptions::panel_bytes, 1024, kMatmulScratchBytes},
                                         {"panel-from", &TuningOptions::panel_from, 1, 1'000'000}};

void fix_choice(std::string_view setting, TuningOptions& options) {
  const std::string_view name = setting.substr(0, setting.find('='));
  const auto* choice = std::ranges::find(kFixedChoices, name, &FixedChoice::name);
  if (choice == std::end(kFixedChoices)) {
    fail("tuning has no choice '{}'; give auto, off, or NAME=NUMBER for any of {}", name,
         list_names(kFixedChoices, &FixedChoice::name));
  }
  const char* end = setting.data() + setting.size();
  size_t value = 0;
  const auto [stop, error] = std::from_chars(setting.data() + std::min(name.size() + 1, setting.size()), end, value);
  if (error != std::errc() || stop != end || value < choice->least || value > choice->most) {
    fail("'{}' is no tuning; give {}= a whole number from {} to {}", setting, name, choice->least, choice->most);
  }
  options.*choice->value = value;
}

}  // namespace

TuningOptions TuningOptions::named(std::string_view text) {
  const std::string variable = os::variable("LOWBIT_TUNING").value_or("");
  if (text.empty()) text = variable;
  TuningOptions options;
  if (text.empty()) return options;
  for (const std::string& setting : split_list(lower_case(text))) {
    if (setting == "off") {
      options.measures = false;
    } else if (setting != "auto") {
      fix_choice(setting, options);
    }
  }
  return options;
}

MemoryAccess TuningOptions::overrule(MemoryAccess access) const {
  return {.streams = streams.value_or(access.streams),
          .prefetch_bytes = prefetch_bytes.value_or(access.prefetch_bytes),
          .panel_bytes = panel_bytes.value_or(access.panel_bytes)};
}

}  // namespace lowbit
