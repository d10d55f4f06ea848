#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/core.h>

namespace lowbit {

/// Bad input: one line that names the cause and, where there is one, the remedy.
/// It unwinds to the entry point, which turns it into a status.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace lowbit
