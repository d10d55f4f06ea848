#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace lowbit {

/// The key-value pairs of a GGUF file, read on demand from its mapped bytes.
/// A getter returns nothing for an absent key; a value of another kind is an Error that names the key.
class Metadata {
 public:
  struct Entry {
    uint32_t type;
    std::span<const std::byte> bytes;
  };

  /// The longest array that a getter returns.
  static constexpr size_t kMaxElements = size_t{1} << 21;

  Metadata() = default;
  explicit Metadata(std::map<std::string_view, Entry> entries) : entries_(std::move(entries)) {}

  const std::map<std::string_view, Entry>& entries() const { return entries_; }
  bool contains(std::string_view key) const { return entries_.contains(key); }
  bool is_array(std::string_view key) const;

  std::optional<bool> boolean(std::string_view key) const;
  std::optional<int64_t> integer(std::string_view key) const;
  /// Takes integers too.
  std::optional<double> number(std::string_view key) const;
  std::optional<std::string_view> string(std::string_view key) const;

  /// Takes arrays of booleans too.
  std::optional<std::vector<int64_t>> integers(std::string_view key) const;
  std::optional<std::vector<float>> numbers(std::string_view key) const;
  std::optional<std::vector<std::string_view>> strings(std::string_view key) const;

 private:
  std::map<std::string_view, Entry> entries_;
};

}  // namespace lowbit
