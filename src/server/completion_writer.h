#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "server/request.h"
#include "text/utf8_stream.h"

namespace lowbit {

class CompletionWriter final : public ChoiceWriter {
 public:
  /// `echo` goes before the reply.
  CompletionWriter(const ReplySpec& job, std::string echo, const Tokenizer& tokenizer);

  std::vector<Choice> chunks(const ReplyEvent& event) override { return {whole(event)}; }
  Choice whole(const ReplyEvent& events) override;

 private:
  /// One token's entry in the four arrays of "logprobs".
  struct Entry {
    Token token;
    const ScoredToken* score;  ///< Null for the prompt's first token.
    size_t offset;
  };

  std::vector<Entry> entries_of(const ReplyEvent& event, bool is_first, std::string_view text);
  Json top_logprobs_of(const Entry& entry) const;

  const Tokenizer& tokenizer_;
  const bool is_scored_;
  const std::optional<Token> first_scored_;  ///< The prompt's first token, if the prompt is scored.
  const size_t echoed_characters_;
  bool has_begun_ = false;
  Utf8Stream characters_;
  size_t offset_ = 0;  ///< In characters.
  std::string echo_;   ///< Cleared once it is written.
};

}  // namespace lowbit
