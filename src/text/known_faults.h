#pragma once

#include <optional>
#include <string_view>

#include "base/reporter.h"

/// GGUF files from before May 2024 name no pre-tokenizer, and nor does Microsoft's of BitNet b1.58 2B-4T. That one's
/// chat template is also not the one that the model was trained on, so replies never end. We run such files as their
/// Hugging Face folders say.
namespace lowbit {

class Metadata;

/// The pre-tokenizer or template to use in place of a faulty file's own; nothing for other files.
std::optional<std::string_view> repaired_pre_tokenizer(const Metadata& metadata);
std::optional<std::string_view> repaired_chat_template(const Metadata& metadata);

void announce_repairs(const Metadata& metadata, Reporter& reporter);

}  // namespace lowbit
