#pragma once

#include <fstream>
#include <string>

#include "io/checkpoint.h"
#include "unit/model/tiny_checkpoint.h"

namespace lowbit {

/// Gives the checkpoint a tokenizer whose tokens are letters.
inline Checkpoint with_tokenizer(const TinyCheckpoint& files) {
  std::string vocabulary;
  for (size_t id = 0; id < TinyCheckpoint::kVocabulary; ++id) {
    vocabulary += fmt::format(R"({}"{}": {})", id == 0 ? "" : ",", static_cast<char>(id < 26 ? 'a' + id : 39 + id), id);
  }
  std::ofstream(files.path() / "tokenizer.json")
      << R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"},)"
      << R"("model": {"type": "BPE", "merges": [], "vocab": {)" << vocabulary << "}}}";
  return Checkpoint(files.path());
}

}  // namespace lowbit
