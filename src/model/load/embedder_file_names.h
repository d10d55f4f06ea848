#pragma once

#include <cstdint>
#include <string_view>

#include "model/outputs/embedder_spec.h"

namespace lowbit {

// Where sentence-transformers and GGUF keep an embedder's settings.

inline constexpr const char* kModulesFile = "modules.json";
inline constexpr const char* kPromptsFile = "config_sentence_transformers.json";
inline constexpr const char* kLengthFile = "sentence_bert_config.json";
/// Our GGUF files hold each of the folder's files in a key that starts so.
inline constexpr std::string_view kFileKeyPrefix = "lowbit.file.";

/// By llama.cpp's pooling_type. 0 is none.
inline constexpr Pooling kGgufPoolings[] = {Pooling::mean, Pooling::mean, Pooling::first, Pooling::last};
inline constexpr int64_t kGgufRanks = 4;

}  // namespace lowbit
