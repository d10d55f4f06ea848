#pragma once

#include "server/field.h"

namespace lowbit {

/// Refuses an unsupported field that would change the output in OpenAI, llama.cpp, vLLM, Ollama or OpenRouter. Such a
/// field is accepted at its neutral value, which many clients send. Unknown fields are ignored.
void refuse_foreign_fields(const Field& body);

}  // namespace lowbit
