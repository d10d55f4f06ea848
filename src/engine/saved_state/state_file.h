#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "base/mapped_file.h"
#include "engine/saved_state/fingerprint.h"
#include "engine/sequence.h"

// A conversation's tokens and KV cache, in the file that docs/internals/saved-state.md specifies.
namespace lowbit {

/// `cached` may be null. Otherwise it holds the KV cache of a prefix of `tokens`, in a context with this fingerprint.
void write_state(const std::filesystem::path& path, const ModelIdentity& model, std::span<const Token> tokens,
                 Sequence* cached, uint64_t fingerprint);

class StateFile {
 public:
  /// A file that is damaged, of a later version or of another model is an Error.
  StateFile(const std::filesystem::path& path, const Model& model);

  const std::vector<Token>& tokens() const { return tokens_; }
  size_t cached_tokens() const { return cached_tokens_; }
  uint64_t fingerprint() const { return fingerprint_; }

  /// Loads the KV cache. The cache_fingerprint of the sequence's context must equal `fingerprint()`.
  void restore(Sequence& sequence) const;

 private:
  MappedFile file_;
  std::vector<Token> tokens_;
  size_t cached_tokens_ = 0;
  uint64_t fingerprint_ = 0;
  std::span<const std::byte> cache_;
};

}  // namespace lowbit
