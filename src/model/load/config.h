#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"

namespace lowbit {

/// A model's settings under the names that config.json gives them, whatever the container.
/// A null counts as absent, and a value of the wrong kind or range is an Error that names its key.
class Config {
 public:
  /// `origin` names the file in errors.
  Config(Json object, std::string origin);

  const std::string& origin() const { return origin_; }
  bool from_gguf() const { return has("gguf_architecture"); }
  bool has(std::string_view key) const { return find(key) != nullptr; }

  /// A nested object; an empty one if there is none.
  Config section(std::string_view key) const;
  /// These settings, with the missing ones taken from `defaults`.
  Config over(const Config& defaults) const;
  /// A Config that holds only the setting `key`, if present, renamed to `new_key`.
  Config only(std::string_view key, std::string_view new_key) const;

  std::optional<bool> flag(std::string_view key) const;
  std::optional<size_t> count(std::string_view key) const;
  /// Rounded to f32, as GGUF stores it.
  std::optional<float> number(std::string_view key) const;
  std::optional<std::string> text(std::string_view key) const;
  /// A list of numbers. If `size` is given, it must have that length.
  std::optional<std::vector<float>> numbers(std::string_view key, std::optional<size_t> size = {}) const;
  std::optional<std::vector<std::string>> texts(std::string_view key) const;

  /// A whole number for each layer, from one number for all or from a list, which may go on past them.
  std::optional<std::vector<size_t>> by_layer(std::string_view key, size_t layers) const;
  /// Whether the setting is this string. It may be of any kind.
  bool says(std::string_view key, std::string_view text) const;

  /// These must be present, or have a fallback, and be above zero.
  size_t size(std::string_view key, std::optional<size_t> fallback = {}) const;
  float positive(std::string_view key, std::optional<float> fallback = {}) const;

  [[noreturn]] void reject(std::string_view key, std::string_view expected) const;

 private:
  const Json* find(std::string_view key) const;

  std::shared_ptr<const Json> object_;
  std::string origin_;
};

}  // namespace lowbit
