#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace lowbit {

/// What kind of fault an Error is. Each front end turns it into a status of its own.
enum class ErrorCode { bad_input, out_of_range, too_long, unsupported, out_of_memory };

/// Bad input: one line that names the cause and, where there is one, the remedy.
/// It unwinds to the entry point, which turns it into a status.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, ErrorCode code = ErrorCode::bad_input, std::string_view option = {})
      : std::runtime_error(message), code_(code), option_(option) {}

  ErrorCode code() const { return code_; }
  /// The option at fault, in the library's spelling, such as "top_p". Empty if no option is.
  std::string_view option() const { return option_; }

 private:
  ErrorCode code_;
  std::string option_;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_on(ErrorCode code, std::string_view option, fmt::format_string<Args...> message,
                          Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...), code, option);
}

}  // namespace lowbit
