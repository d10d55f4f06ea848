#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "text/tokenizer/description.h"

namespace lowbit {

/// Increase this with any change to what is saved, or to how the readers interpret a file. Tables of another version
/// are ignored, and built again from the source that the packed file also holds.
inline constexpr size_t kSavedTablesVersion = 3;

/// A description, and the tables that would otherwise be built from it.
struct TokenizerTables {
  TokenizerDescription description;
  /// Only BPE has one.
  std::optional<HashIndex> merge_index{};
  std::optional<StringList> pieces{};
};

/// From a packed file's saved tables if they are usable, or else from the vocabulary of either container.
TokenizerTables read_tokenizer(const Checkpoint& checkpoint);

/// Builds the tables, as the same bytes on every machine.
std::string save_tokenizer(const Checkpoint& checkpoint);

}  // namespace lowbit
