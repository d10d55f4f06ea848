#include "cli/help_text.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "os/terminal.h"
#include "text/display/word_wrapper.h"

namespace lowbit {
namespace {

using OptionList = std::vector<const Options::Option*>;

/// Headings, and rows of a term and its explanation, wrapped to the terminal.
class HelpPage {
 public:
  void line(std::string_view text = {}) {
    wrapper_.add(text);
    wrapper_.end_line();
  }

  void heading(std::string_view text) {
    line();
    line(fmt::format("{}:", text));
  }

  /// A term that is too long for its column gets a line to itself.
  void row(std::string_view term, std::string_view explanation, size_t column = 26) {
    const bool fits = term.size() + 4 <= column;
    if (!fits) line(fmt::format("  {}", term));
    wrapper_.add_unbroken(fmt::format("  {:{}}", fits ? term : "", column - 2));
    wrapper_.indent_to_here();
    line(explanation);
  }

  void flag_rows(const OptionList& options) {
    for (const Options::Option* option : options) {
      const char* space = option->placeholder.empty() ? "" : " ";
      row(fmt::format("{}{}{}", fmt::join(option->flags(), ", "), space, option->placeholder), option->help);
    }
  }

  std::string text() { return wrapper_.take(); }

 private:
  static size_t width() {
    constexpr size_t kWidest = 120;
    const size_t columns = os::terminal_width();
    return columns == 0 ? kWidest : std::clamp<size_t>(columns - 1, 60, kWidest);
  }

  WordWrapper wrapper_{width()};
};

HelpPage page_for(const Command& command, const Options& options) {
  HelpPage page;
  page.line(fmt::format("{}.", command.summary));
  page.line();
  page.line("Usage: " + usage_of(command, options));
  for (const Options::Option& option : options.all()) {
    if (!option.positional_name().empty()) page.row(option.positional_name(), option.help);
  }
  return page;
}

/// The options that have flags and are not in `shown`, by heading. The command's own come first.
std::vector<std::pair<std::string, OptionList>> groups_of(const Options& options, const char* own_heading,
                                                          const OptionList& shown = {}) {
  std::vector<std::pair<std::string, OptionList>> groups = {{own_heading, {}}};
  for (const Options::Option& option : options.all()) {
    if (option.flags().empty() || std::ranges::count(shown, &option) != 0) continue;
    const std::string heading = option.group.empty() ? own_heading : option.group;
    auto group = std::ranges::find(groups, heading, [](const auto& entry) { return entry.first; });
    if (group == groups.end()) group = groups.insert(group, {heading, {}});
    group->second.push_back(&option);
  }
  if (groups.front().second.empty()) groups.erase(groups.begin());
  return groups;
}

}  // namespace

std::string program_help(std::span<const std::unique_ptr<Command>> commands) {
  HelpPage page;
  page.line("lowbit runs language models with 1 to 8 bit weights on the CPU.");
  page.heading("To start");
  page.row("lowbit run smollm2", "Download a small model, and chat", 36);
  page.row("lowbit run smollm2 \"Why rain?\"", "Answer one question", 36);
  page.row("lowbit help models", "Show the ways to name a model", 36);
  page.heading("Commands");
  for (const auto& command : commands) page.row(command->name, command->summary, 14);
  page.line();
  page.line("lowbit COMMAND --help shows a command's flags, and lowbit --version names the release.");
  return page.text();
}

std::string brief_help(Command& command) {
  if (command.common_flags().empty()) return full_help(command);
  const Options options = command.all_options();
  OptionList common;
  for (const std::string& flag : command.common_flags()) common.push_back(options.find(flag));
  HelpPage page = page_for(command, options);
  page.heading("Common flags");
  page.flag_rows(common);
  page.heading(fmt::format("More flags, which lowbit help {} explains", command.name));
  for (const auto& [heading, members] : groups_of(options, "This command's own", common)) {
    std::vector<std::string> names;
    for (const Options::Option* option : members) names.push_back(fmt::format("{}", fmt::join(option->flags(), "/")));
    page.row(heading, fmt::format("{}", fmt::join(names, " ")), 22);
  }
  return page.text();
}

std::string full_help(Command& command) {
  const Options options = command.all_options();
  HelpPage page = page_for(command, options);
  for (const auto& [heading, members] : groups_of(options, "Flags")) {
    page.heading(heading);
    page.flag_rows(members);
  }
  return page.text();
}

std::string usage_of(const Command& command, const Options& options) {
  std::string usage = fmt::format("lowbit {}", command.name);
  for (const Options::Option& option : options.all()) {
    const std::string name = option.positional_name();
    if (!name.empty()) usage += fmt::format(" [{}{}]", name, option.takes_several ? "..." : "");
  }
  return usage + " [FLAGS]";
}

}  // namespace lowbit
