#include "server/api_error.h"

#include <nlohmann/json.hpp>

namespace lowbit {

ApiError::ApiError(const Error& error) : Error(error), status_(400), field_(error.option()) {
  if (error.code() == ErrorCode::out_of_range) code_ = "invalid_value";
  if (error.code() == ErrorCode::unsupported) code_ = "unsupported_parameter";
  if (error.code() == ErrorCode::too_long) code_ = "context_length_exceeded";
}

Json ApiError::json() const {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const char* type = status_ >= 500 ? "server_error" : status_ == 429 ? "rate_limit_error" : "invalid_request_error";
  return {{"error", {{"message", what()}, {"type", type}, {"param", or_null(field_)}, {"code", or_null(code_)}}}};
}

HttpResponse ApiError::response(const Json& body) const {
  HttpResponse response = json_response(body, status_);
  if (status_ == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status_ == 429 || status_ == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

ApiError current_api_error() {
  try {
    throw;
  } catch (const ApiError& error) {
    return error;
  } catch (const OverBudget& error) {
    return {503, error.what(), "out_of_memory"};
  } catch (const Error& error) {
    return ApiError(error);
  } catch (const std::exception& error) {
    return {500, error.what()};
  }
}

void refuse(std::string_view field, std::string_view complaint, std::string code) {
  throw ApiError(400, fmt::format("'{}' {}", field, complaint), std::move(code), std::string(field));
}

void refuse_unsupported(std::string_view field, std::string_view complaint) {
  refuse(field, complaint, "unsupported_parameter");
}

/// Clients match this wording of OpenAI's to shorten the conversation and retry.
void refuse_as_too_long(std::string field, size_t max_length, std::string_view size) {
  throw ApiError(
      400, fmt::format("this model's maximum context length is {} tokens, but the prompt has {}", max_length, size),
      "context_length_exceeded", std::move(field));
}

std::string serialized(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

HttpResponse json_response(const Json& value, int status) {
  return {.status = status, .content_type = "application/json", .body = serialized(value)};
}

}  // namespace lowbit
