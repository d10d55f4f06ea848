#include "cli/respelling.h"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "base/nearest_name.h"
#include "cli/habits.h"

namespace lowbit {
namespace {

using Option = Options::Option;

class Respeller {
 public:
  Respeller(std::string_view command, const Options& options) : command_(command), options_(options) {}

  std::vector<std::string> respell(std::span<const std::string> arguments) {
    bool has_only_operands = false;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (has_only_operands || !looks_like_flag(arguments[i])) {
        operand_places_.push_back(words_.size());
        words_.insert(words_.end(), {"", arguments[i]});
      } else if (arguments[i] == "--") {
        has_only_operands = true;
      } else {
        i += add_flag(arguments[i], arguments.subspan(i + 1));
      }
    }
    if (!asks_for_help()) name_operands();
    return std::move(words_);
  }

  bool asks_for_help() const { return given_.contains(options_.find("--help")); }

 private:
  static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

  static bool looks_like_flag(std::string_view word) {
    return word.size() > 1 && word[0] == '-' && (word[1] == '-' || is_letter(word[1]));
  }

  /// It may be joined to its value, as in --temp=0 and -n5. But -ngl is a word, and not "-n gl".
  const Option& option_of(const std::string& word) const {
    std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : word.size());
    const Option* option = options_.find(name);
    const bool is_word = word.size() > 2 && word[2] >= 'a' && word[2] <= 'z';
    if (option == nullptr && word[1] == '-' && name.size() > 3) option = options_.find(name.substr(1));
    if (option == nullptr && word[1] != '-' && !is_word) option = options_.find(word.substr(0, 2));
    if (option == nullptr && word[1] != '-') option = options_.find('-' + word);
    if (option != nullptr) return *option;
    // The advice is for the commands that generate text.
    if (const std::string_view advice = advice_for_habit(name); !advice.empty() && options_.find("--temp") != nullptr)
      throw UsageError(fmt::format("there is no option {}; {}", name, advice));
    throw UsageError(fmt::format("there is no option {}{}; see lowbit {} --help", name,
                                 did_you_mean(name, options_.flags()), command_));
  }

  /// Returns how many of the following words it has taken. A value is left alone, so a prompt may look like a flag.
  size_t add_flag(const std::string& word, std::span<const std::string> following) {
    const Option& option = option_of(word);
    given_.insert(&option);
    const auto is_word = [&](const std::string& flag) { return name_in_cli11(flag) == name_in_cli11(word); };
    const bool is_joined = std::ranges::none_of(option.flags(), is_word);
    words_.push_back(is_joined ? word : name_in_cli11(word));
    if (is_joined || option.placeholder.empty()) return 0;
    const std::vector<std::string>& choices = option.optional_values;
    if (!choices.empty() && (following.empty() || std::ranges::count(choices, following[0]) == 0)) {
      words_.push_back(choices.front());
      return 0;
    }
    if (following.empty()) return 0;
    words_.push_back(following[0]);
    return 1;
  }

  /// Each goes to the first positional name that has no value yet, or that takes several.
  void name_operands() {
    const auto is_open = [&](const Option& option) {
      return !option.positional_name().empty() && (option.takes_several || !given_.contains(&option));
    };
    for (const size_t place : operand_places_) {
      const auto option = std::ranges::find_if(options_.all(), is_open);
      if (option == options_.all().end()) {
        throw UsageError(
            fmt::format("\"{}\" is one argument too many; see lowbit {} --help", words_[place + 1], command_));
      }
      words_[place] = name_in_cli11(option->positional_name());
      given_.insert(&*option);
    }
  }

  std::string_view command_;
  const Options& options_;
  std::vector<std::string> words_;
  std::vector<size_t> operand_places_;  ///< In `words_`, where each operand's name is to go.
  std::set<const Option*> given_;
};

}  // namespace

std::string name_in_cli11(const std::string& name) {
  if (name[0] != '-') return "--" + name;
  return name.size() > 2 && name[1] != '-' ? "-" + name : name;
}

RespelledArguments respell_arguments(std::string_view command, const Options& options,
                                     std::span<const std::string> arguments) {
  Respeller respeller(command, options);
  std::vector<std::string> words = respeller.respell(arguments);
  return {std::move(words), respeller.asks_for_help()};
}

}  // namespace lowbit
