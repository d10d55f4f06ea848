#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "io/json.h"
#include "server/http/http.h"

namespace lowbit {

/// The status that nginx logs for a client that has left.
inline constexpr int kClientHasLeft = 499;

/// An error response to the client. Any other Error is sent with status 400.
class ApiError : public Error {
 public:
  ApiError(int status, const std::string& message, std::string code = {}, std::string field = {})
      : Error(message), status_(status), code_(std::move(code)), field_(std::move(field)) {}

  /// Status 400, with the error's option as the field at fault.
  explicit ApiError(const Error& error);

  int status() const { return status_; }
  const std::string& api_code() const { return code_; }
  /// The error object in OpenAI's format.
  Json json() const;
  /// `body` is the error in the form of the request's protocol.
  HttpResponse response(const Json& body) const;

 private:
  int status_;
  std::string code_;
  std::string field_;
};

/// Call it in a catch block.
ApiError current_api_error();

/// Throws an ApiError with status 400 and the message "'field' complaint".
[[noreturn]] void refuse(std::string_view field, std::string_view complaint, std::string code = "invalid_value");
/// Like `refuse`, for a valid field that lowbit does not support.
[[noreturn]] void refuse_unsupported(std::string_view field, std::string_view complaint);
[[noreturn]] void refuse_as_too_long(std::string field, size_t max_length, std::string_view size);

/// Bytes that are not UTF-8 become U+FFFD.
std::string serialized(const Json& value);
HttpResponse json_response(const Json& value, int status = 200);

}  // namespace lowbit
