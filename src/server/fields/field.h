#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/token.h"
#include "io/json.h"

namespace lowbit {

/// A view of a JSON value in a request, with its name for error messages. Null counts as absent, and a value of the
/// wrong type or out of range is refused.
class Field {
 public:
  explicit Field(const Json& value, std::string name = {}) : value_(&value), name_(std::move(name)) {}

  explicit operator bool() const;
  /// Absent, or an empty string, array or object.
  bool is_blank() const;
  const Json& json() const { return *value_; }
  const std::string& name() const { return name_; }

  /// A member of this object.
  Field operator[](const char* key) const;
  /// The items of this array.
  std::vector<Field> items() const;
  /// This field, or if it is absent, its alias `other`. If both are present and differ, the request is refused.
  Field or_else(const Field& other) const;
  /// This field. If it is absent, the request is refused.
  Field required() const;

  std::optional<bool> boolean() const;
  std::optional<double> number(double low, double high) const;
  std::optional<int64_t> integer(int64_t low, int64_t high) const;
  std::optional<std::string> text() const;
  std::vector<Token> tokens(size_t vocabulary) const;

  [[noreturn]] void refuse(std::string_view complaint) const;
  [[noreturn]] void refuse_conflict_with(const Field& other) const;
  [[noreturn]] void refuse_unsupported(std::string_view complaint) const;

 private:
  const Json* value_;
  std::string name_;
};

}  // namespace lowbit
