#include "cli/flags/generation_flags.h"

namespace lowbit {

void GenerationFlags::declare(Options& options) {
  options.group("Sampling", [&] {
    options.count("-n,--n-predict,--predict", max_tokens_, {-1, kMostTokens},
                  "Most tokens in a reply (default: no limit)");
    options.number("--temp,--temperature", temperature_, {0, 1000},
                   "Temperature; 0 takes the likeliest token (default: the model's, or 0.8)");
    options.count("--top-k", top_k_, {-1, kMostTokens},
                  "Keep the N likeliest tokens; 0 keeps all (default: the model's, or 40)");
    options.number("--top-p", top_p_, {0, 1},
                   "Keep the fewest tokens whose probabilities add up to X (default: the model's, or 0.95)");
    options.number("--min-p", min_p_, {0, 1}, "Keep tokens at least X times as likely as the best");
    options.number("--repeat-penalty", repeat_penalty_, {0.001, 1000},
                   "Divide recent tokens' logits by X, or multiply them if they are negative");
    options.number("--presence-penalty", presence_penalty_, {-1000, 1000}, "Subtract X from recent tokens' logits");
    options.number("--frequency-penalty", frequency_penalty_, {-1000, 1000},
                   "Subtract X from a recent token's logit for each time that it occurs");
    options.count("--repeat-last-n", penalty_window_, {-1, kMostTokens},
                  "How many of the latest tokens the penalties count; -1 means all (default: the model's, or 64)");
    options.count("-s,--seed", seed_, {-1, 0x1p63}, "Seed (default: random)");
    options.add({"-r,--stop,--reverse-prompt", "TEXT", "End a reply before this text; may be repeated",
                 [this](const std::string& text) {
                   if (text.empty()) throw UsageError("--stop takes a text that is not empty");
                   stop_strings_.push_back(text);
                 }});
    options.flag("--ignore-eos", ignore_eos_, "Go on past the model's stop tokens");
  });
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
  defaults.stop_strings.insert(defaults.stop_strings.end(), stop_strings_.begin(), stop_strings_.end());
  if (ignore_eos_) defaults.stop_tokens.clear();
  return defaults;
}

}  // namespace lowbit
