#pragma once

#include "server/field.h"
#include "server/served_model.h"

// These take the fields of both llama.cpp's routes and vLLM's.
namespace lowbit {

Json answer_tokenize(const Field& body, const ServedModel& model);
Json answer_detokenize(const Field& body, const ServedModel& model);

}  // namespace lowbit
