#include "text/jinja/arguments.h"

#include <algorithm>

#include "base/error.h"

namespace lowbit::jinja {

std::optional<Value> Arguments::take(std::string_view name) {
  if (taken_ < positional_.size()) return positional_[taken_++];
  Budget::spend(named_.size());
  const auto found = std::find_if(named_.begin(), named_.end(), [&](auto& pair) { return pair.first.view() == name; });
  if (found == named_.end()) return std::nullopt;
  Value value = std::move(found->second);
  named_.erase(found);
  return value;
}

Value Arguments::need(std::string_view name) {
  std::optional<Value> value = take(name);
  if (!value) fail("the argument '{}' is missing", name);
  return std::move(*value);
}

Items Arguments::take_positional() {
  const auto begin = static_cast<ptrdiff_t>(std::exchange(taken_, positional_.size()));
  return {positional_.begin() + begin, positional_.end()};
}

Arguments::Named Arguments::take_named() {
  return std::exchange(named_, {});
}

void Arguments::finish(std::string_view callee) const {
  if (!named_.empty()) fail("the argument '{}' of '{}' is not supported", named_.front().first.view(), callee);
  if (taken_ < positional_.size()) fail("'{}' with {} arguments is not supported", callee, positional_.size());
}

}  // namespace lowbit::jinja
