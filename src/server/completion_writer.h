#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "server/order.h"
#include "text/utf8_stream.h"

namespace lowbit {

class CompletionWriter final : public ChoiceWriter {
 public:
  /// `echo` goes before the reply.
  CompletionWriter(const Job& job, std::string echo, const Tokenizer& tokenizer);

  std::vector<Json> take(const JobEvent& event) override;
  Json whole() const override;

 private:
  Json no_logprobs() const;
  void add_token(Token token, const ScoredToken* score, Json& logprobs);

  const Tokenizer& tokenizer_;
  const bool is_scored_;
  const std::optional<Token> first_scored_;  ///< The prompt's first token, if the prompt is scored.
  const size_t echoed_characters_;
  bool has_begun_ = false;
  Utf8Stream characters_;
  size_t offset_ = 0;  ///< In characters.
  std::string text_;
  Json logprobs_;
  const char* finish_reason_ = "";
};

}  // namespace lowbit
