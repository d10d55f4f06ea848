#pragma once

#include <nlohmann/json.hpp>

#include "text/tokenizer/description.h"

namespace lowbit::json_component {

/// Wraps the prefix and suffix so far in those of one more post-processor, and takes its framing of a pair.
void read_post_processor(const nlohmann::json& part, TokenizerDescription& description);

}  // namespace lowbit::json_component
