#pragma once

#include <string_view>
#include <utility>

#include "text/jinja/value.h"

namespace lowbit::jinja {

/// The arguments of a call. The callee takes its parameters in order, each from the next position or else by name.
class Arguments {
 public:
  using Named = MeteredVector<std::pair<Text, Value>>;

  Arguments() = default;
  Arguments(Items positional, Named named) : positional_(std::move(positional)), named_(std::move(named)) {}

  std::optional<Value> take(std::string_view name);
  Value take(std::string_view name, const Value& fallback) { return take(name).value_or(fallback); }
  Value need(std::string_view name);
  Items take_positional();
  Named take_named();
  Arguments take_rest() { return {take_positional(), take_named()}; }

  /// Fails if an argument was not taken, so that none is ignored.
  void finish(std::string_view callee) const;

 private:
  Items positional_;
  Named named_;
  size_t taken_ = 0;
};

}  // namespace lowbit::jinja
