#include "cli/command.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/nearest_name.h"
#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

struct Synonym {
  std::string_view word;
  std::string_view command;
};
/// What Ollama, or habit, calls our commands.
constexpr Synonym kSynonyms[] = {{"ls", "list"},      {"show", "inspect"},  {"remove", "rm"},      {"delete", "rm"},
                                 {"server", "serve"}, {"download", "pull"}, {"perplexity", "eval"}};

}  // namespace

Options Command::all_options() {
  Options options;
  declare(options);
  options.group("General", [&] {
    options.add({"--quiet", "", "Print no notices, progress or speed; errors are still printed",
                 [](const std::string&) { be_quiet(); }});
    options.add({"-h,--help", "", "Show the command's flags", [](const std::string&) {}});
  });
  return options;
}

Command& command_named(std::string_view name, std::span<const std::unique_ptr<Command>> commands) {
  for (const auto& command : commands) {
    if (command->name == name) return *command;
  }
  const Synonym* synonym = std::ranges::find(kSynonyms, name, &Synonym::word);
  const std::string hint = synonym != std::end(kSynonyms) ? fmt::format(" (did you mean {}?)", synonym->command)
                                                          : did_you_mean(name, commands, &Command::name);
  throw UsageError(fmt::format("there is no command \"{}\"{}; see lowbit help", name, hint));
}

}  // namespace lowbit
