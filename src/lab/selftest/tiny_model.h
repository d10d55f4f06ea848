#pragma once

#include <string>
#include <string_view>

#include "base/thread_pool.h"

namespace lowbit {

/// A two-layer Llama, with each matrix in a different format. It is made in memory from a seed.
class TinyModel {
 public:
  /// What `logits_hash` must give on every machine. It changes only with the model, the arithmetic or a quantizer.
  static const std::string_view kKnownHash;

  TinyModel();

  /// Loads the model, and runs a prefill and some steps of decode with each of two kinds of cache.
  std::string logits_hash(std::string_view isa, ThreadPool& pool) const;

 private:
  std::string gguf_;
};

}  // namespace lowbit
