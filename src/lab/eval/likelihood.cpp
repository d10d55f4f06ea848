#include "lab/eval/likelihood.h"

#include <algorithm>

#include "base/error.h"
#include "engine/sampling/logits.h"
#include "engine/shared_length.h"
#include "model/check_tokens.h"

namespace lowbit {
namespace {

/// Feeds a group's unfinished continuations in turn. A row of logits serves all those that agree up to its position.
class LikelihoodJob final : public Job {
 public:
  LikelihoodJob(std::span<const Continuation> group, std::span<Likelihood> results) {
    for (size_t i = 0; i < group.size(); ++i) {
      const auto& [tokens, scored] = group[i];
      if (scored >= tokens.size()) fail("a text's first token cannot be scored, as nothing comes before it");
      members_.push_back({tokens, &results[i], tokens.size() - scored});
    }
  }

  Feed next_feed() override {
    for (Member& member : members_) member.add_scores();
    const auto next = std::ranges::find_if_not(members_, &Member::finished);
    if (next == members_.end()) return {};
    const Feed feed{next->tokens.first(next->tokens.size() - 1), next->unscored - 1};
    for (Member& member : members_) {
      const size_t end = std::min(shared_length(member.tokens, feed.tokens) + 1, member.tokens.size());
      if (member.unscored > feed.first_logits && end > member.unscored) member.scores.resize(end - member.unscored);
    }
    return feed;
  }

  bool take(size_t position, std::span<const float> logits, std::vector<float>& scratch) override {
    scratch.resize(logits.size());
    const LogSoftmax softmax(logits, scratch);
    for (Member& member : members_) {
      if (position + 1 < member.unscored || position + 1 >= member.unscored + member.scores.size()) continue;
      const Token target = member.tokens[position + 1];
      check_tokenizer_fits(target, logits.size());
      member.scores[position + 1 - member.unscored] = {softmax.log_probability(logits[target]),
                                                       logits[target] >= softmax.largest};
    }
    return false;
  }

 private:
  struct Member {
    std::span<const Token> tokens;
    Likelihood* result;
    size_t unscored;                   ///< The position of the next token to score.
    std::vector<Likelihood> scores{};  ///< Of the tokens from there on that the present feed predicts.

    bool finished() const { return unscored == tokens.size(); }
    void add_scores() {
      for (const Likelihood& score : scores) {
        result->log_probability += score.log_probability;
        result->greedy = result->greedy && score.greedy;
      }
      unscored += scores.size();
      scores.clear();
    }
  };

  std::vector<Member> members_;
};

}  // namespace

std::vector<std::vector<Likelihood>> score_continuations(std::span<const std::vector<Continuation>> groups,
                                                         Context& context, const JobProgress& progress) {
  std::vector<std::vector<Likelihood>> results(groups.size());
  size_t longest = 0;
  for (size_t i = 0; i < groups.size(); ++i) {
    results[i].resize(groups[i].size());
    for (const Continuation& text : groups[i]) longest = std::max(longest, text.tokens.size());
  }
  const auto make_job = [&](size_t i) { return std::make_unique<LikelihoodJob>(groups[i], results[i]); };
  run_jobs(context, groups.size(), longest, make_job, progress);
  return results;
}

}  // namespace lowbit
