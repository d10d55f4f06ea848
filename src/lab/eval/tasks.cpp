#include "lab/eval/tasks.h"

#include <algorithm>

#include "base/error.h"
#include "engine/batching/reply_job.h"
#include "engine/shared_length.h"
#include "lab/eval/likelihood.h"
#include "lab/eval/task_text.h"
#include "text/tokenizer.h"
#include "text/utf8_stream.h"

namespace lowbit {
namespace {

std::vector<Token> encode_task_text(const Tokenizer& tokenizer, std::string_view text) {
  std::vector<Token> tokens = tokenizer.encode(text);
  const auto prefix = tokenizer.prefix();
  if (shared_length(tokens, prefix) < prefix.size()) tokens.insert(tokens.begin(), prefix.begin(), prefix.end());
  return tokens;
}

/// Whether any had to go.
bool keep_last(std::vector<Token>& tokens, size_t count) {
  if (tokens.size() <= count) return false;
  tokens.erase(tokens.begin(), tokens.end() - static_cast<ptrdiff_t>(count));
  return true;
}

/// A choice's tokens are those by which the prompt, a space and the choice outnumber the prompt alone. White space at
/// the prompt's end counts as the choice's, since tokenizers join it to the next word.
std::vector<Continuation> encode_choices(const TaskItem& item, const Tokenizer& tokenizer) {
  const std::vector<Token> prompt = encode_task_text(tokenizer, without_trailing_space(item.text));
  std::vector<Continuation> choices;
  for (const std::string& choice : item.choices) {
    std::vector<Token> tokens = encode_task_text(tokenizer, item.text + ' ' + choice);
    tokens.resize(std::max(tokens.size(), prompt.size()));
    std::ranges::copy(prompt, tokens.begin());
    const size_t scored = tokens.size() - prompt.size();
    choices.push_back({std::move(tokens), scored});
  }
  return choices;
}

/// The first of equals wins.
double is_likeliest(const std::vector<double>& scores, size_t label) {
  return &*std::ranges::max_element(scores) == &scores[label] ? 1 : 0;
}

class TaskRun {
 public:
  TaskRun(const PosedTask& task, Context& context, const Tokenizer& tokenizer, Reporter& reporter,
          const TaskRunOptions& options)
      : task_(task), context_(context), tokenizer_(tokenizer), reporter_(reporter), options_(options) {}

  TaskScores choose() && {
    std::vector<std::vector<Continuation>> groups;
    groups.reserve(task_.items.size());
    for (const TaskItem& item : task_.items) groups.push_back(fitted_choices(item));
    announce_truncation();
    const auto likelihoods = score_continuations(groups, context_, options_.progress);
    for (size_t i = 0; i < groups.size(); ++i) grade_choices(task_.items[i], likelihoods[i]);
    return std::move(scores_);
  }

  TaskScores answer() && {
    if (options_.max_tokens >= context_.max_length()) {
      fail("a reply of {} tokens leaves no room for a question in a context of {}; lower -n or raise -c",
           options_.max_tokens, context_.max_length());
    }
    std::vector<std::vector<Token>> prompts;
    for (const TaskItem& item : task_.items) {
      prompts.push_back(encode_task_text(tokenizer_, item.text));
      if (keep_last(prompts.back(), context_.max_length() - options_.max_tokens)) ++scores_.truncated;
    }
    announce_truncation();
    complete_greedily(prompts);
    for (size_t i = 0; i < prompts.size(); ++i) grade_reply(task_.items[i], scores_.replies[i]);
    return std::move(scores_);
  }

 private:
  /// Fills `scores_.replies`.
  void complete_greedily(const std::vector<std::vector<Token>>& prompts) {
    GenerationOptions greedy{.sampling = {.temperature = 0},
                             .stop_tokens = options_.stop_tokens,
                             .stop_strings = {"Question:", "</s>", "<|im_end|>"},
                             .max_tokens = options_.max_tokens,
                             .continues_text = true,
                             .hides_special_tokens = true};
    for (const std::string& stop : greedy.stop_strings) {
      const std::optional<Token> token = tokenizer_.find(stop);
      if (token && tokenizer_.is_special(*token)) greedy.stop_tokens.push_back(*token);
    }
    size_t longest = 0;
    for (const std::vector<Token>& prompt : prompts) longest = std::max(longest, prompt.size() + greedy.max_tokens);
    scores_.replies.resize(prompts.size());
    const auto make_job = [&](size_t i) {
      const ReplyHooks hooks{[this, i](const ReplyEvent& event) { scores_.replies[i] += event.text; }};
      return std::make_unique<ReplyJob>(ReplySpec{prompts[i], greedy}, hooks, tokenizer_, context_);
    };
    run_jobs(context_, prompts.size(), longest, make_job, options_.progress);
  }

  std::vector<Continuation> fitted_choices(const TaskItem& item) {
    std::vector<Continuation> choices = encode_choices(item, tokenizer_);
    bool truncated = false;
    for (Continuation& choice : choices) {
      if (choice.scored == 0) fail("{}, line {}: a choice adds no token to its prompt", task_.name, item.line);
      if (choice.scored > context_.max_length()) {
        fail("{}, line {}: a choice has {} tokens and the context holds {}; raise -c", task_.name, item.line,
             choice.scored, context_.max_length());
      }
      // The last token is scored but never fed, so it needs no room.
      if (keep_last(choice.tokens, context_.max_length() + 1)) truncated = true;
    }
    if (truncated) ++scores_.truncated;
    return choices;
  }

  void announce_truncation() {
    if (scores_.truncated == 0) return;
    reporter_.notice(fmt::format("{} of {} prompts are truncated from the left to fit a context of {} tokens; raise -c",
                                 scores_.truncated, task_.items.size(), context_.max_length()));
  }

  void grade_choices(const TaskItem& item, std::span<const Likelihood> likelihoods) {
    std::vector<double> plain;
    std::vector<double> per_character;
    for (size_t i = 0; i < likelihoods.size(); ++i) {
      plain.push_back(likelihoods[i].log_probability);
      per_character.push_back(plain.back() / static_cast<double>(count_characters(item.choices[i])));
    }
    scores_.correct.push_back(is_likeliest(plain, item.label));
    scores_.correct_norm.push_back(is_likeliest(per_character, item.label));
    scores_.log_likelihoods.push_back(std::move(plain));
  }

  void grade_reply(const TaskItem& item, std::string_view reply) {
    const auto expected = expected_number(item.answer);
    scores_.correct.push_back(last_number(reply) == expected ? 1 : 0);
    scores_.correct_strict.push_back(marked_number(reply) == expected ? 1 : 0);
  }

  const PosedTask& task_;
  Context& context_;
  const Tokenizer& tokenizer_;
  Reporter& reporter_;
  const TaskRunOptions& options_;
  TaskScores scores_;
};

}  // namespace

TaskScores run_task(const PosedTask& task, Context& context, const Tokenizer& tokenizer, Reporter& reporter,
                    const TaskRunOptions& options) {
  TaskRun run(task, context, tokenizer, reporter, options);
  return task.form == TaskForm::exact ? std::move(run).answer() : std::move(run).choose();
}

}  // namespace lowbit
