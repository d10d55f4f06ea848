#include "engine/sampling/stop_strings.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/partial_match.h"
#include "text/utf8_stream.h"

namespace lowbit {

StopStrings::StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {
  for (const std::string& stop : stops_) {
    if (stop.empty()) fail("a stop string is empty; leave it out");
    if (Utf8Stream().push(stop) != stop) fail("a stop string is not valid UTF-8");
  }
}

std::string StopStrings::push(std::string_view text) {
  if (found()) return {};
  held_ += text;
  size_t match = std::string::npos;
  for (const std::string& stop : stops_) {
    const size_t at = held_.find(stop);
    if (at < match) found_ = stop;
    match = std::min(match, at);
  }
  if (found()) {
    held_.resize(match);
    return finish();
  }
  size_t safe = held_.size();
  for (const std::string& stop : stops_) safe = std::min(safe, partial_match(held_, stop));
  std::string released = held_.substr(0, safe);
  held_.erase(0, safe);
  return released;
}

std::string StopStrings::finish() {
  return std::exchange(held_, {});
}

}  // namespace lowbit
