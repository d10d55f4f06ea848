#include "model/load/config.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace lowbit {
namespace {

/// Far above any real model, and low enough that the product of two fits in 64 bits.
constexpr double kLargestCount = 0x1p30;
/// Merging two objects takes time proportional to the product of their sizes.
constexpr size_t kMostSettings = 2048;
/// This limit also counts the values in lists and nested objects, which each merge copies.
constexpr size_t kMostSettingValues = 32768;

size_t count_values(const Json& value) {
  size_t count = 1;
  if (value.is_structured()) {
    for (const Json& item : value) count += count_values(item);
  }
  return count;
}

/// For these keys, null means "no window" or "derive it from the other sizes", so a default must not replace it.
bool null_is_a_value(std::string_view key) {
  return key == "sliding_window" || key == "head_dim" || key == "num_key_value_heads";
}

bool fits_float(const Json& value) {
  return value.is_number() && std::abs(value.get<double>()) <= std::numeric_limits<float>::max();
}

}  // namespace

Config::Config(Json object, std::string origin)
    : object_(std::make_shared<const Json>(std::move(object))), origin_(std::move(origin)) {
  if (!object_->is_object()) fail("{} does not hold a JSON object; download the model again", origin_);
  if (object_->size() > kMostSettings) {
    fail("{} has {} settings, and the limit is {}; download the model again", origin_, object_->size(), kMostSettings);
  }
  if (const size_t values = count_values(*object_); values > kMostSettingValues) {
    fail("{} has {} values, and the limit is {}; download the model again", origin_, values, kMostSettingValues);
  }
}

const Json* Config::find(std::string_view key) const {
  const auto found = object_->find(std::string(key));
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

void Config::reject(std::string_view key, std::string_view expected) const {
  const Json* value = find(key);
  if (value == nullptr) fail("{} does not give '{}'; download or convert the model again", origin_, key);
  const std::string shown = value->dump(-1, ' ', true, Json::error_handler_t::replace).substr(0, 60);
  fail("{} sets '{}' to {}, but lowbit needs {}; use another model, or a sound copy of this one", origin_, key, shown,
       expected);
}

Config Config::section(std::string_view key) const {
  const Json* value = find(key);
  if (value != nullptr && !value->is_object()) reject(key, "an object");
  return {value != nullptr ? *value : Json::object(), origin_};
}

Config Config::over(const Config& defaults) const {
  Json merged = *object_;
  for (const auto& [key, value] : defaults.object_->items()) {
    if (!merged.contains(key) || (!has(key) && !null_is_a_value(key))) merged[key] = value;
  }
  return {std::move(merged), origin_};
}

Config Config::only(std::string_view key, std::string_view new_key) const {
  Json picked = Json::object();
  if (const Json* value = find(key)) picked[std::string(new_key)] = *value;
  return {std::move(picked), origin_};
}

std::optional<bool> Config::flag(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_boolean()) reject(key, "true or false");
  return value->get<bool>();
}

std::optional<size_t> Config::count(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  const double count = value->is_number() ? value->get<double>() : -1;
  if (count < 0 || count > kLargestCount || count != std::floor(count)) reject(key, "a whole number up to 2^30");
  return static_cast<size_t>(count);
}

std::optional<float> Config::number(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!fits_float(*value)) reject(key, "a finite number");
  return value->get<float>();
}

std::optional<std::string> Config::text(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) reject(key, "a string");
  return value->get<std::string>();
}

std::optional<std::vector<float>> Config::numbers(std::string_view key, std::optional<size_t> size) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_array() || (size && value->size() != *size) ||
      !std::all_of(value->begin(), value->end(), fits_float)) {
    reject(key, size ? fmt::format("a list of {} numbers", *size) : "a list of numbers");
  }
  return value->get<std::vector<float>>();
}

std::optional<std::vector<std::string>> Config::texts(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  const auto is_string = [](const Json& item) { return item.is_string(); };
  if (!value->is_array() || !std::all_of(value->begin(), value->end(), is_string)) reject(key, "a list of strings");
  return value->get<std::vector<std::string>>();
}

std::optional<std::vector<size_t>> Config::by_layer(std::string_view key, size_t layers) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_array()) return std::vector(layers, *count(key));
  const auto is_count = [](const Json& item) { return item.is_number_integer() && item >= 0 && item <= kLargestCount; };
  if (value->size() < layers || !std::all_of(value->begin(), value->end(), is_count)) {
    reject(key, fmt::format("a whole number for each of {} layers", layers));
  }
  auto counts = value->get<std::vector<size_t>>();
  counts.resize(layers);
  return counts;
}

bool Config::says(std::string_view key, std::string_view text) const {
  const Json* value = find(key);
  return value != nullptr && value->is_string() && value->get_ref<const std::string&>() == text;
}

size_t Config::size(std::string_view key, std::optional<size_t> fallback) const {
  const size_t size = count(key).value_or(fallback.value_or(0));
  if (size == 0) reject(key, "a number above zero");
  return size;
}

float Config::positive(std::string_view key, std::optional<float> fallback) const {
  const float value = number(key).value_or(fallback.value_or(0));
  if (value <= 0) reject(key, "a number above zero");
  return value;
}

}  // namespace lowbit
