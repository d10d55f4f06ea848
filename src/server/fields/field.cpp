#include "server/fields/field.h"

#include <cmath>
#include <limits>

#include <nlohmann/json.hpp>

#include "server/api_error.h"

namespace lowbit {
namespace {

/// Accepts whole floats too, since JavaScript and Python clients may write 5.0 for 5.
std::optional<int64_t> whole_number(const Json& value) {
  if (value.is_number_unsigned() && value.get<uint64_t>() > uint64_t{std::numeric_limits<int64_t>::max()}) return {};
  if (value.is_number_integer()) return value.get<int64_t>();
  if (!value.is_number_float()) return std::nullopt;
  const auto number = value.get<double>();
  if (number != std::trunc(number) || std::abs(number) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(number);
}

}  // namespace

Field::operator bool() const {
  return !value_->is_null();
}

bool Field::is_blank() const {
  return value_->is_string() ? value_->get_ref<const std::string&>().empty() : value_->empty();
}

Field Field::operator[](const char* key) const {
  if (*this && !value_->is_object()) refuse("must be an object");
  return Field(member(*value_, key), name_.empty() ? key : name_ + '.' + key);
}

std::vector<Field> Field::items() const {
  if (*this && !value_->is_array()) refuse("must be an array");
  std::vector<Field> items;
  for (const Json& item : *value_) items.emplace_back(item, fmt::format("{}[{}]", name_, items.size()));
  return items;
}

Field Field::or_else(const Field& other) const {
  if (*this && other && json() != other.json()) other.refuse_conflict_with(*this);
  return *this ? *this : other;
}

Field Field::required() const {
  if (!*this) lowbit::refuse(name_, "is required", "missing_required_parameter");
  return *this;
}

std::optional<bool> Field::boolean() const {
  if (!*this) return std::nullopt;
  if (!value_->is_boolean()) refuse("must be true or false");
  return value_->get<bool>();
}

std::optional<double> Field::number(double low, double high) const {
  if (!*this) return std::nullopt;
  if (!value_->is_number() || value_->get<double>() < low || value_->get<double>() > high) {
    refuse(fmt::format("must be a number from {} to {}", low, high));
  }
  return value_->get<double>();
}

std::optional<int64_t> Field::integer(int64_t low, int64_t high) const {
  if (!*this) return std::nullopt;
  const std::optional<int64_t> number = whole_number(*value_);
  if (!number || *number < low || *number > high) refuse(fmt::format("must be an integer from {} to {}", low, high));
  return number;
}

std::optional<std::string> Field::text() const {
  if (!*this) return std::nullopt;
  if (!value_->is_string()) refuse("must be a string");
  return value_->get<std::string>();
}

std::vector<Token> Field::tokens(size_t vocabulary) const {
  if (*this && !value_->is_array()) refuse("must be an array of token ids");
  std::vector<Token> tokens;
  for (const Json& item : *value_) {
    const std::optional<int64_t> id = whole_number(item);
    if (!id || static_cast<size_t>(*id) >= vocabulary) {
      refuse(fmt::format("must hold token ids from 0 to {}", vocabulary - 1));
    }
    tokens.push_back(static_cast<Token>(*id));
  }
  return tokens;
}

void Field::refuse(std::string_view complaint) const {
  lowbit::refuse(name_, complaint);
}

void Field::refuse_conflict_with(const Field& other) const {
  refuse(fmt::format("contradicts '{}'; send only one of them", other.name()));
}

void Field::refuse_unsupported(std::string_view complaint) const {
  lowbit::refuse_unsupported(name_, complaint);
}

}  // namespace lowbit
