#pragma once

#include <initializer_list>
#include <string_view>

#include "server/fields/field.h"

namespace lowbit {

/// Refuses an unsupported field that would change the output in OpenAI, llama.cpp, vLLM, Ollama or OpenRouter. Such a
/// field is accepted at its neutral value, which many clients send. Unknown fields are ignored, and so are those
/// that the caller reads itself, which are its `own`.
void refuse_foreign_fields(const Field& body, std::initializer_list<std::string_view> own = {});

}  // namespace lowbit
