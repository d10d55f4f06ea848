#pragma once

#include <vector>

#include "io/stores/stored_model.h"

namespace lowbit {

/// The models in $OLLAMA_MODELS, or else in the user's store and in that of Ollama's Linux service. Each has the name
/// that `ollama list` shows, and the path of its manifest.
std::vector<StoredModel> ollama_models();

/// An Error, with the command that works, if lowbit would answer otherwise than Ollama for want of the model's adapter
/// or its chat template.
void require_runnable_outside_ollama(const StoredModel& model);

}  // namespace lowbit
