#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "cli/flags/model_flags.h"

// The three jobs of `eval`.
namespace lowbit {

struct EvalFlags {
  ModelFlags model;
  bool json = false;
  std::optional<std::string> text_file;

  std::optional<size_t> chunks;
  std::optional<std::string> against;
  std::optional<std::string> logits_file;

  std::optional<std::string> task_file;
  std::optional<size_t> shots;
  std::optional<std::string> shots_file;
  bool as_question = false;
  std::optional<size_t> max_tokens;

  bool retrieval = false;
  std::optional<size_t> seed;

  std::optional<size_t> limit;
  std::optional<std::string> items_file;
};

void eval_perplexity(EvalFlags flags);
void eval_task(EvalFlags flags);
void eval_retrieval(EvalFlags flags);

}  // namespace lowbit
