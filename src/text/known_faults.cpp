#include "text/known_faults.h"

#include "io/metadata.h"

namespace lowbit {
namespace {

bool is_bitnet_2b(const Metadata& metadata) {
  const auto architecture = metadata.string("general.architecture");
  return architecture == "bitnet-b1.58" || architecture == "bitnet-25";
}

}  // namespace

std::optional<std::string_view> repaired_pre_tokenizer(const Metadata& metadata) {
  const bool unnamed = metadata.string("tokenizer.ggml.model") == "gpt2" && !metadata.contains("tokenizer.ggml.pre");
  return is_bitnet_2b(metadata) && unnamed ? std::optional("llama-bpe") : std::nullopt;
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
  if (repaired_pre_tokenizer(metadata)) {
    reporter.notice("repaired: this BitNet file names no pre-tokenizer, so Llama 3's is used");
  }
  if (repaired_chat_template(metadata)) {
    reporter.notice("repaired: this BitNet file's chat template is broken, so the one it was trained on is used");
  }
}

}  // namespace lowbit
