#include "lab/eval/likelihood.h"

#include <algorithm>

#include "base/error.h"
#include "engine/sampling/logits.h"
#include "engine/shared_length.h"
#include "model/check_tokens.h"

namespace lowbit {
namespace {

/// Feeds a group's unfinished continuations in turn. A row of logits serves all those that agree up to its position.
class LikelihoodJob final : public LaneJob {
 public:
  LikelihoodJob(std::span<const Continuation> group, std::span<Likelihood> results) {
    for (size_t i = 0; i < group.size(); ++i) {
      const auto& [tokens, scored] = group[i];
      if (scored >= tokens.size()) fail("a text's first token cannot be scored, as nothing comes before it");
      members_.push_back({tokens, &results[i], tokens.size() - scored});
    }
  }

  size_t longest_feed() const override {
    size_t longest = 0;
    for (const Member& member : members_) longest = std::max(longest, member.tokens.size() - 1);
    return longest;
  }

  Feed next_feed() override {
    const auto next = std::ranges::find_if_not(members_, &Member::finished);
    if (next == members_.end()) return {};
    const auto inputs = next->tokens.first(next->tokens.size() - 1);
    for (Member& member : members_) member.shared = shared_length(member.tokens, inputs);
    return {inputs, next->unscored - 1};
  }

  void take(size_t position, std::span<const float> logits, std::span<float> scratch) override {
    const LogSoftmax softmax(logits, scratch);
    for (Member& member : members_) {
      if (member.finished() || member.unscored != position + 1 || member.shared <= position) continue;
      const Token target = member.tokens[member.unscored++];
      check_tokenizer_fits(target, logits.size());
      member.result->log_probability += softmax.log_probability(logits[target]);
      if (logits[target] < softmax.largest) member.result->greedy = false;
    }
  }

 private:
  struct Member {
    std::span<const Token> tokens;
    Likelihood* result;
    size_t unscored;    ///< The position of the next token to score.
    size_t shared = 0;  ///< Tokens in common with the present feed.

    bool finished() const { return unscored == tokens.size(); }
  };

  std::vector<Member> members_;
};

}  // namespace

std::vector<std::vector<Likelihood>> score_continuations(std::span<const std::vector<Continuation>> groups,
                                                         Context& context, ThreadPool& pool,
                                                         const ItemProgress& progress) {
  std::vector<std::vector<Likelihood>> results(groups.size());
  std::vector<LikelihoodJob> jobs;
  for (size_t i = 0; i < groups.size(); ++i) {
    results[i].resize(groups[i].size());
    jobs.emplace_back(groups[i], results[i]);
  }
  run_in_lanes(jobs, context, pool, progress);
  return results;
}

}  // namespace lowbit
