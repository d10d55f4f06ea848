#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "io/json.h"
#include "server/http.h"

namespace lowbit {

/// What the client is told instead of an answer. Any other Error stands for one with status 400.
class ApiError : public Error {
 public:
  ApiError(int status, const std::string& message, std::string code = {}, std::string field = {})
      : Error(message), status_(status), code_(std::move(code)), field_(std::move(field)) {}

  /// In OpenAI's form.
  Json json() const;
  HttpResponse response() const;

 private:
  int status_;
  std::string code_;
  std::string field_;
};

/// Says "`field` `complaint`", with status 400.
[[noreturn]] void refuse(std::string_view field, std::string_view complaint, std::string code = "invalid_value");
/// The same, for a valid request that cannot be honoured.
[[noreturn]] void refuse_unsupported(std::string_view field, std::string_view complaint);
[[noreturn]] void refuse_as_too_long(std::string field, size_t max_length, std::string_view size);

/// Bytes that are not UTF-8 become U+FFFD.
std::string serialized(const Json& value);
HttpResponse json_response(const Json& value, int status = 200);

}  // namespace lowbit
