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
  /// The ids of calls follow from the job's seed and prompt.
  ChatWriter(const Job& job, ReplyParser parser, const Tokenizer& tokenizer);

  std::vector<Choice> chunks(const JobEvent& event) override;
  Choice whole(const JobEvent& events) override;

 private:
  Choice with_logprobs(Json fields, const std::vector<ScoredToken>& scores) const;
  Json chance_of(const TokenChance& chance) const;
  Json next_call(const ToolCall& call);
  const char* reason_for(const JobEnd& end) const;

  ReplyParser parser_;
  const Tokenizer& tokenizer_;
  const bool is_scored_;
  std::mt19937_64 random_;
  bool has_begun_ = false;
  size_t calls_ = 0;
};

}  // namespace lowbit
