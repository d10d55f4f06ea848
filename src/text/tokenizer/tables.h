#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// Flat arrays with a fixed hash: the same vocabulary gives the same bytes on every machine.

namespace lowbit {

/// Strings laid end to end.
class StringList {
 public:
  size_t size() const { return offsets_.size() - 1; }
  size_t bytes() const { return text_.size(); }

  std::string_view operator[](size_t index) const {
    return {text_.data() + offsets_[index], offsets_[index + 1] - offsets_[index]};
  }

  void reserve(size_t strings, size_t bytes) {
    offsets_.reserve(strings + 1);
    text_.reserve(bytes);
  }

  void push_back(std::string_view text) {
    if (text.size() > kMaxBytes - text_.size()) fail("the tokenizer holds over 1 GB of text; the file is damaged");
    text_ += text;
    offsets_.push_back(static_cast<uint32_t>(text_.size()));
  }

  /// For saved_tables.cpp: the members, and whether restored ones are safe to use.
  void fields(auto& archive) { archive(text_, offsets_); }
  bool is_sound(size_t strings, size_t longest) const {
    if (offsets_.size() != strings + 1 || offsets_.back() != text_.size()) return false;
    for (size_t i = 0; i < strings; ++i) {
      if (offsets_[i + 1] < offsets_[i] || offsets_[i + 1] - offsets_[i] > longest) return false;
    }
    return true;
  }

 private:
  static constexpr size_t kMaxBytes = size_t{1} << 30;

  std::string text_;
  std::vector<uint32_t> offsets_{0};
};

/// An open-addressing hash table of row numbers into an array kept elsewhere. A slot also holds 10 bits of the hash, so
/// that a probe seldom reads a row that does not match.
class HashIndex {
 public:
  static constexpr uint32_t kNone = (1U << 22) - 1;
  static constexpr size_t kMaxRows = kNone;

  explicit HashIndex(size_t rows = 0) : slots_(std::bit_ceil(rows + rows / 2 + 2), kNone) {}

  /// The row with this hash for which `has_key` holds, or kNone.
  template <class HasKey>
  uint32_t find(uint64_t hash, HasKey has_key) const {
    return slots_[probe(hash, has_key)] & kNone;
  }

  /// Inserts a row, replacing any with the same key.
  template <class HasKey>
  void put(uint64_t hash, uint32_t row, HasKey has_key) {
    const size_t slot = probe(hash, has_key);
    if (((slot - home(hash)) & (slots_.size() - 1)) > kMaxProbes) {
      fail("the tokenizer has too many entries with one hash; the file is damaged");
    }
    slots_[slot] = tag(hash) | row;
  }

  /// For saved_tables.cpp: the members, and whether restored ones name only `rows` rows and end every probe soon.
  void fields(auto& archive) { archive(slots_); }
  bool is_sound(size_t rows) const {
    if (!std::has_single_bit(slots_.size())) return false;
    const size_t block = std::min(slots_.size(), 2 * kMaxProbes);
    for (size_t first = 0; first < slots_.size(); first += block) {
      size_t empty = 0;
      size_t known = 0;
      for (size_t slot = first; slot < first + block; ++slot) {
        empty += (slots_[slot] & kNone) == kNone;
        known += (slots_[slot] & kNone) < std::min(rows, kMaxRows);
      }
      if (empty == 0 || empty + known != block) return false;
    }
    return true;
  }

  /// Spreads every bit of a key over the hash.
  static constexpr uint64_t mix(uint64_t key) {
    key = (key ^ key >> 32) * 0x9E3779B97F4A7C15;
    return (key ^ key >> 29) * 0xBF58476D1CE4E5B9;
  }

 private:
  /// Random keys give probe runs of a few hundred. Keys chosen to collide would make loading quadratic.
  static constexpr size_t kMaxProbes = 2048;

  static uint32_t tag(uint64_t hash) { return static_cast<uint32_t>(hash) & ~kNone; }
  size_t home(uint64_t hash) const { return (hash >> 32) & (slots_.size() - 1); }

  template <class HasKey>
  size_t probe(uint64_t hash, HasKey has_key) const {
    for (size_t slot = home(hash);; slot = (slot + 1) & (slots_.size() - 1)) {
      const uint32_t row = slots_[slot] & kNone;
      if (row == kNone || ((slots_[slot] & ~kNone) == tag(hash) && has_key(row))) return slot;
    }
  }

  std::vector<uint32_t> slots_;
};

}  // namespace lowbit
