#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "server/order.h"
#include "text/reply/reply_parser.h"

namespace lowbit {

class ChatWriter final : public ChoiceWriter {
 public:
  /// The ids of calls follow from the job's seed and prompt.
  ChatWriter(const Job& job, ReplyParser parser, const Tokenizer& tokenizer);

  std::vector<Json> take(const JobEvent& event) override;
  Json whole() const override;

 private:
  Json logprobs_of(const std::vector<ScoredToken>& scores) const;
  Json chance_of(const TokenChance& chance) const;
  Json add_call(const ToolCall& call);

  ReplyParser parser_;
  const Tokenizer& tokenizer_;
  const bool is_scored_;
  std::mt19937_64 random_;
  bool has_begun_ = false;
  std::string reasoning_;
  std::string content_;
  Json calls_ = Json::array();
  std::vector<ScoredToken> scores_;
  const char* finish_reason_ = "";
};

}  // namespace lowbit
