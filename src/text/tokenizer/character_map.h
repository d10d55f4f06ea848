#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/tokenizer/description.h"

// SentencePiece's precompiled_charsmap: the size in bytes of a trie as a u32, the trie as a double array of u32 in the
// layout of darts-clone, and the replacements that its leaves point into, each ended by a NUL.
namespace lowbit {

/// Why these bytes are not a character map, or nothing if they are one.
std::optional<std::string_view> character_map_fault(std::string_view bytes);

/// An Error that names `origin` unless the bytes are a character map.
step::MapCharacters checked_character_map(std::string bytes, std::string_view origin);

/// What replaces the shortest key that `text` starts with. The map must have no fault.
std::optional<std::string_view> find_replacement(const step::MapCharacters& map, std::string_view text);

}  // namespace lowbit
