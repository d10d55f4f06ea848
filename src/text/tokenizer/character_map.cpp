#include "text/tokenizer/character_map.h"

#include <cstdint>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

/// Bounds how much a text can grow. NFKC's longest, that of U+FDFA, has 33 bytes.
constexpr size_t kMaxReplacementBytes = 64;

/// One cell of the double array. A node's child for a byte is at `node ^ offset ^ byte`, and its leaf at byte 0.
struct TrieUnit {
  uint32_t bits;

  /// The byte that leads here. A leaf has the top bit set, and so matches no byte.
  uint32_t label() const { return bits & 0x800000FF; }
  bool has_leaf() const { return (bits & 0x100) != 0; }
  size_t offset() const { return size_t{bits >> 10} << ((bits & 0x200) != 0 ? 8 : 0); }
  /// Of a leaf: where its replacement starts.
  size_t value() const { return bits & 0x7FFFFFFF; }
};

uint32_t map_word(std::string_view bytes, size_t index) {
  uint32_t word = 0;
  std::memcpy(&word, &bytes[index * sizeof word], sizeof word);
  return word;
}

TrieUnit trie_unit(std::string_view bytes, size_t index) {
  return {map_word(bytes, 1 + index)};
}

}  // namespace

std::optional<std::string_view> character_map_fault(std::string_view bytes) {
  if (bytes.size() < 4 || map_word(bytes, 0) > bytes.size() - 4) return "it is truncated";
  const size_t trie_bytes = map_word(bytes, 0);
  if (trie_bytes == 0 || trie_bytes % 4 != 0) return "its trie has an impossible size";
  const std::string_view replacements = bytes.substr(4 + trie_bytes);
  if (find_invalid_utf8(replacements) != std::string_view::npos) return "its replacements are not UTF-8";
  for (size_t node = 0; node < trie_bytes / 4; ++node) {
    const TrieUnit unit = trie_unit(bytes, node);
    if (unit.label() > 0xFF || !unit.has_leaf()) continue;
    const size_t leaf = node ^ unit.offset();
    if (leaf >= trie_bytes / 4) return "a node points outside its trie";
    const size_t start = trie_unit(bytes, leaf).value();
    if (start >= replacements.size() || !starts_character(replacements[start])) {
      return "a leaf points at no replacement";
    }
    if (replacements.substr(start, kMaxReplacementBytes + 1).find('\0') == std::string_view::npos) {
      return "a replacement does not end within 64 bytes";
    }
  }
  return std::nullopt;
}

step::MapCharacters checked_character_map(std::string bytes, std::string_view origin) {
  if (const auto fault = character_map_fault(bytes)) {
    fail("the character map in {} is damaged: {}; download the model again", origin, *fault);
  }
  return {std::move(bytes)};
}

std::optional<std::string_view> find_replacement(const step::MapCharacters& map, std::string_view text) {
  const size_t trie_bytes = map_word(map.bytes, 0);
  size_t node = trie_unit(map.bytes, 0).offset();
  for (const char letter : text) {
    const auto byte = static_cast<uint8_t>(letter);
    node ^= byte;
    if (byte == 0 || node >= trie_bytes / 4) break;
    const TrieUnit unit = trie_unit(map.bytes, node);
    if (unit.label() != byte) break;
    node ^= unit.offset();
    if (unit.has_leaf()) return &map.bytes[4 + trie_bytes + trie_unit(map.bytes, node).value()];
  }
  return std::nullopt;
}

}  // namespace lowbit
