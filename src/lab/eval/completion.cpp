#include "lab/eval/completion.h"

#include <algorithm>

#include "engine/sampling/logits.h"
#include "engine/sampling/stop_strings.h"
#include "text/tokenizer.h"
#include "text/utf8_stream.h"

namespace lowbit {
namespace {

class CompletionJob final : public LaneJob {
 public:
  CompletionJob(const std::vector<Token>& prompt, const CompletionLimits& limits, const Tokenizer& tokenizer)
      : tokens_(prompt),
        most_tokens_(prompt.size() + limits.max_tokens),
        limits_(limits),
        tokenizer_(tokenizer),
        stops_(limits.stop_strings) {}

  size_t longest_feed() const override { return most_tokens_; }

  Feed next_feed() override {
    if (ended_ || stops_.found() || tokens_.size() == most_tokens_) return {};
    return {tokens_, tokens_.size() - 1};
  }

  void take(size_t /*position*/, std::span<const float> logits, std::span<float> /*scratch*/) override {
    const auto token = static_cast<Token>(std::ranges::find(logits, largest_logit(logits)) - logits.begin());
    const std::string_view piece = tokenizer_.piece(token);
    tokens_.push_back(token);
    if (std::ranges::count(limits_.stop_tokens, token) > 0) {
      ended_ = true;
    } else if (tokenizer_.is_special(token)) {
      ended_ = std::ranges::count(limits_.stop_strings, piece) > 0;
    } else {
      text_ += stops_.push(characters_.push(piece));
    }
  }

  std::string finish() {
    text_ += stops_.push(characters_.finish());
    return text_ + stops_.finish();
  }

 private:
  std::vector<Token> tokens_;
  size_t most_tokens_;
  const CompletionLimits& limits_;
  const Tokenizer& tokenizer_;
  Utf8Stream characters_;
  StopStrings stops_;
  std::string text_;
  bool ended_ = false;
};

}  // namespace

std::vector<std::string> complete_greedily(std::span<const std::vector<Token>> prompts, const CompletionLimits& limits,
                                           Context& context, const Tokenizer& tokenizer, ThreadPool& pool,
                                           const ItemProgress& progress) {
  std::vector<CompletionJob> jobs;
  for (const auto& prompt : prompts) jobs.emplace_back(prompt, limits, tokenizer);
  run_in_lanes(jobs, context, pool, progress);
  std::vector<std::string> texts(jobs.size());
  std::ranges::transform(jobs, texts.begin(), &CompletionJob::finish);
  return texts;
}

}  // namespace lowbit
