#pragma once

#include <optional>
#include <vector>

#include "io/hub/name.h"
#include "io/stores/stored_model.h"

namespace lowbit::hub {

// LM Studio keeps the hub's GGUF files in folders OWNER/NAME, so its models have the hub's names.

std::vector<StoredModel> lm_studio_models();
/// The file that the name would download, or without a selector the best of those that LM Studio has.
std::optional<StoredModel> find_in_lm_studio(const Name& name);

}  // namespace lowbit::hub
