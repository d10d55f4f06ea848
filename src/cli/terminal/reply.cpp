#include "cli/terminal/reply.h"

#include <fmt/format.h>

#include "cli/terminal/terminal.h"
#include "model/model.h"

namespace lowbit {
namespace {

std::string rate(const Work& work) {
  return work.tokens == 0 ? "" : fmt::format(", {:.1f} tok/s", work.tokens_per_second());
}

std::string draft_tally(const DraftCounts& guesses) {
  return guesses.drafted == 0 ? "" : fmt::format("; {} of {} guesses accepted", guesses.accepted, guesses.drafted);
}

}  // namespace

void GenerationFlags::declare(Options& options) {
  options.count("-n,--n-predict,--predict", max_tokens_, {-1, kMostTokens},
                "Most tokens in a reply (default: no limit)");
  options.number("--temp,--temperature", temperature_, {0, 1000}, "Temperature; 0 takes the likeliest token");
  options.count("--top-k", top_k_, {-1, kMostTokens}, "Keep the N likeliest tokens; 0 keeps all");
  options.number("--top-p", top_p_, {0, 1}, "Keep the fewest tokens whose probabilities add up to X");
  options.number("--min-p", min_p_, {0, 1}, "Keep tokens at least X times as likely as the best");
  options.number("--repeat-penalty", repeat_penalty_, {0.001, 1000}, "Divide recent tokens' logits by X");
  options.number("--presence-penalty", presence_penalty_, {-1000, 1000}, "Subtract X from recent tokens' logits");
  options.number("--frequency-penalty", frequency_penalty_, {-1000, 1000}, "The same, for each time that they occur");
  options.count("--repeat-last-n", penalty_window_, {-1, kMostTokens}, "How many tokens are recent; -1 means all");
  options.count("-s,--seed", seed_, {-1, 0x1p63}, "Seed (default: random)");
  options.add({"-r,--stop,--reverse-prompt", "TEXT", "End a reply before this text; may be repeated",
               [this](const std::string& text) {
                 if (text.empty()) throw UsageError("--stop takes a text that is not empty");
                 stop_strings_.push_back(text);
               }});
  options.flag("--ignore-eos", ignore_eos_, "Go on past the model's stop tokens");
}

GenerationOptions GenerationFlags::applied_to(GenerationOptions defaults) const {
  SamplingOptions& sampling = defaults.sampling;
  sampling.temperature = temperature_.value_or(sampling.temperature);
  sampling.top_k = top_k_.value_or(sampling.top_k);
  sampling.top_p = top_p_.value_or(sampling.top_p);
  sampling.min_p = min_p_.value_or(sampling.min_p);
  sampling.repeat_penalty = repeat_penalty_.value_or(sampling.repeat_penalty);
  sampling.presence_penalty = presence_penalty_.value_or(sampling.presence_penalty);
  sampling.frequency_penalty = frequency_penalty_.value_or(sampling.frequency_penalty);
  sampling.penalty_window = penalty_window_.value_or(sampling.penalty_window);
  if (seed_ != kUnlimited) sampling.seed = seed_;
  defaults.max_tokens = max_tokens_;
  defaults.stop_strings = stop_strings_;
  if (ignore_eos_) defaults.stop_tokens.clear();
  return defaults;
}

void end_streamed_text(const Reply& reply) {
  if (!reply.text.ends_with('\n')) print_line();
}

void report_reply(const Reply& reply, const Context& context) {
  if (reply.finish == Finish::context_full) {
    const bool can_grow = context.max_length() < context.model().spec().trained_context;
    print_notice(fmt::format("the reply stopped at the end of the context ({} tokens){}", context.max_length(),
                             can_grow ? "; raise -c for more" : ""));
  }
  print_remark(fmt::format("[{}prompt {} tokens, {} reused{}; reply {} tokens{}{}]",
                           reply.finish == Finish::cancelled ? "stopped; " : "", reply.prompt_tokens,
                           reply.reused_tokens, rate(reply.prefill), reply.ids.size(), rate(reply.decode),
                           draft_tally(reply.drafts)));
}

}  // namespace lowbit
