#include "cli/chat/chat_settings.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "base/names.h"
#include "base/nearest_name.h"
#include "cli/chat/chat_input.h"
#include "cli/habits.h"
#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

std::string take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(text.find_first_not_of(' ', word.size()), text.size()));
  return lower_case(word);
}

std::string count_or(size_t count, const char* if_unlimited) {
  return count == kUnlimited ? if_unlimited : std::to_string(count);
}

}  // namespace

void ChatSettings::set(std::string_view text) {
  std::string name = take_word(text);
  if (name == "parameter") name = take_word(text);
  name.erase(0, name.find_first_not_of('-'));
  std::ranges::replace(name, '_', '-');
  if (name == "think") return set_thinking(text);
  if (name == "num-predict") name = "n-predict";
  if (name == "stop" && unquoted(text).empty()) return flags_.clear_stop_strings();
  if (name == "num-ctx") fail("{}", advice_for_habit(name));
  if (name == "system") fail("set the system prompt with /system TEXT");

  GenerationFlags changed = flags_;
  Options options;
  changed.declare(options);
  const Options::Option* option = options.find((name.size() == 1 ? "-" : "--") + name);
  if (option == nullptr) {
    std::vector<std::string> names = {"think"};
    for (const std::string& flag : options.flags()) names.push_back(flag.substr(flag.find_first_not_of('-')));
    fail("there is no setting {}{}; /set lists them", name, did_you_mean(name, names));
  }
  if (option->placeholder.empty() && !text.empty()) fail("{} takes no value", name);
  try {
    option->take(unquoted(text));
  } catch (const UsageError& error) {
    fail("{}", error.what());
  }
  flags_ = std::move(changed);
}

void ChatSettings::set_thinking(std::string_view value) {
  if (value != "on" && value != "off") fail("think takes on or off");
  if (!model_.chat_template().can_switch_thinking()) fail("this model's chat template has no switch for thinking");
  conversation_.set_think(value == "on");
}

void ChatSettings::print_all() const {
  const GenerationOptions current = options();
  const SamplingOptions& sampling = current.sampling;
  const auto number = [](double value) { return fmt::format("{:g}", value); };
  const std::optional<bool> think = conversation_.think();
  print_table({{"temp", number(sampling.temperature)},
               {"top-k", count_or(sampling.top_k, "all")},
               {"top-p", number(sampling.top_p)},
               {"min-p", number(sampling.min_p)},
               {"repeat-penalty", number(sampling.repeat_penalty)},
               {"presence-penalty", number(sampling.presence_penalty)},
               {"frequency-penalty", number(sampling.frequency_penalty)},
               {"repeat-last-n", count_or(sampling.penalty_window, "all")},
               {"n-predict", count_or(current.max_tokens, "no limit")},
               {"seed", sampling.seed ? std::to_string(*sampling.seed) : "random"},
               {"stop", list_names(current.stop_strings)},
               {"think", !think   ? "the model's choice"
                         : *think ? "on"
                                  : "off"}});
}

}  // namespace lowbit
