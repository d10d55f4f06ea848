#include "text/known_faults.h"

#include <fmt/format.h>

#include "io/metadata.h"

namespace lowbit {
namespace {

bool is_bitnet_2b(const Metadata& metadata) {
  const auto architecture = metadata.string("general.architecture");
  return architecture == "bitnet-b1.58" || architecture == "bitnet-25";
}

bool has_llama3_tokens(const Metadata& metadata) {
  constexpr size_t kBos = 128000;
  const auto tokens = metadata.strings("tokenizer.ggml.tokens");
  return tokens && tokens->size() > kBos && (*tokens)[kBos] == "<|begin_of_text|>";
}

/// The pre-tokenizer that every model of an architecture has, where Ollama's files say "default".
std::optional<std::string_view> pre_tokenizer_of_family(const Metadata& metadata) {
  const std::string_view architecture = metadata.string("general.architecture").value_or("");
  if (architecture == "gptoss" || architecture == "gpt-oss") return "gpt-4o";
  if (architecture.starts_with("lfm2")) return "lfm2";
  if (architecture == "mistral3") return "tekken";
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> repaired_pre_tokenizer(const Metadata& metadata) {
  const std::string_view stated = metadata.string("tokenizer.ggml.pre").value_or("");
  if (metadata.string("tokenizer.ggml.model") != "gpt2") return std::nullopt;
  if (const auto own = pre_tokenizer_of_family(metadata); own && (stated.empty() || stated == "default")) return own;
  if (!stated.empty()) return std::nullopt;
  if (is_bitnet_2b(metadata) || has_llama3_tokens(metadata)) return "llama-bpe";
  return metadata.string("general.architecture").value_or("").starts_with("qwen") ? "qwen2" : "default";
}

std::optional<std::string_view> repaired_chat_template(const Metadata& metadata) {
  if (!is_bitnet_2b(metadata)) return std::nullopt;
  const std::string_view own = metadata.string("tokenizer.chat_template").value_or("");
  const auto mentions = [own](std::string_view text) { return own.find(text) != std::string_view::npos; };
  if (!mentions("BITNETAssistant") && (!repaired_pre_tokenizer(metadata) || mentions("<|eot_id|>")))
    return std::nullopt;
  return "{% for turn in messages %}{{ turn.role | capitalize }}: {{ turn.content | trim }}<|eot_id|>{% endfor %}"
         "{% if add_generation_prompt %}Assistant: {% endif %}";
}

void announce_repairs(const Metadata& metadata, Reporter& reporter) {
  const auto pre_tokenizer = repaired_pre_tokenizer(metadata);
  if (pre_tokenizer == "default") {
    reporter.notice(
        "this file names no pre-tokenizer, so llama.cpp's default is used, which may cut words unlike the model's own; "
        "convert the model again");
  } else if (pre_tokenizer && pre_tokenizer_of_family(metadata)) {
    reporter.notice(
        fmt::format("repaired: this file does not name its family's pre-tokenizer, so {} is used", *pre_tokenizer));
  } else if (pre_tokenizer) {
    reporter.notice(fmt::format("repaired: this {}file names no pre-tokenizer, so {}'s is used",
                                is_bitnet_2b(metadata) ? "BitNet " : "",
                                pre_tokenizer == "qwen2" ? "Qwen2" : "Llama 3"));
  }
  if (repaired_chat_template(metadata)) {
    reporter.notice("repaired: this BitNet file's chat template is broken, so the one it was trained on is used");
  }
}

}  // namespace lowbit
