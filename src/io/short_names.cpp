#include "io/short_names.h"

#include <string>

#include "io/stores/stored_model.h"

namespace lowbit {
namespace {

constexpr ShortName kShortNames[] = {
    {"smollm2:360m", "HuggingFaceTB/SmolLM2-360M-Instruct"},
    {"smollm2:135m", "HuggingFaceTB/SmolLM2-135M-Instruct"},
    {"smollm2:1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct"},
    {"smolvlm:256m", "HuggingFaceTB/SmolVLM-256M-Instruct"},
    {"granite3.1-moe:1b", "ibm-granite/granite-3.1-1b-a400m-instruct"},
    {"llama3.2:3b", "bartowski/Llama-3.2-3B-Instruct-GGUF"},
    {"llama3.2:1b", "bartowski/Llama-3.2-1B-Instruct-GGUF"},
    {"qwen3.5:4b", "bartowski/Qwen_Qwen3.5-4B-GGUF"},
    {"qwen3.5:2b", "bartowski/Qwen_Qwen3.5-2B-GGUF"},
    {"qwen3.5:0.8b", "bartowski/Qwen_Qwen3.5-0.8B-GGUF"},
    {"gemma4:e2b", "ggml-org/gemma-4-E2B-it-GGUF"},
    {"gemma4:e4b", "ggml-org/gemma-4-E4B-it-GGUF"},
    {"gpt-oss:20b", "ggml-org/gpt-oss-20b-GGUF"},
    {"all-minilm:l6", "sentence-transformers/all-MiniLM-L6-v2"},
    {"ms-marco-minilm:l6", "cross-encoder/ms-marco-MiniLM-L6-v2"},
};

}  // namespace

std::span<const ShortName> short_names() {
  return kShortNames;
}

std::string_view expand_short_name(std::string_view name) {
  const std::string wanted = comparable_name(name);
  for (const ShortName& row : kShortNames) {
    if (row.name == wanted || row.name.starts_with(wanted + ':')) return row.on_hub;
  }
  return name;
}

}  // namespace lowbit
