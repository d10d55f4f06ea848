#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "server/request.h"
#include "text/reply/reply_parser.h"

namespace lowbit {

class ChatWriter final : public ChoiceWriter {
 public:
  /// Tool call ids are derived from the job's seed and prompt, or are random if it has no seed.
  ChatWriter(const ReplySpec& job, ReplyParser parser, const Tokenizer& tokenizer);

  std::vector<Choice> chunks(const ReplyEvent& event) override;
  Choice whole(const ReplyEvent& events) override;

 private:
  Choice with_logprobs(Json fields, const std::vector<ScoredToken>& scores) const;
  Json logprob_of(const TokenLogprob& chance) const;
  Json next_call(const ToolCall& call);
  const char* reason_for(const ReplyEnd& end) const;

  ReplyParser parser_;
  const Tokenizer& tokenizer_;
  const bool is_scored_;
  std::mt19937_64 random_;
  bool has_begun_ = false;
  size_t calls_ = 0;
};

}  // namespace lowbit
