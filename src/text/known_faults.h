#pragma once

#include <optional>
#include <string_view>

#include "base/reporter.h"

/// Microsoft's GGUF file of BitNet b1.58 2B-4T names no pre-tokenizer, and its chat template is not the one that the
/// model was trained on, so replies never end. We run it as its Hugging Face folder says.
namespace lowbit {

class Metadata;

/// What to use in place of the file's own, if it is such a file.
std::optional<std::string_view> repaired_pre_tokenizer(const Metadata& metadata);
std::optional<std::string_view> repaired_chat_template(const Metadata& metadata);

void announce_repairs(const Metadata& metadata, Reporter& reporter);

}  // namespace lowbit
