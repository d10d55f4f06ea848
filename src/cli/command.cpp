#include "cli/command.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/nearest_name.h"
#include "cli/habits.h"
#include "cli/terminal/terminal.h"

namespace lowbit {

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
  const std::string_view advice =
      name.starts_with('-') ? "start with a command, as in lowbit run" : advice_for_habit(name);
  if (!advice.empty()) throw UsageError(fmt::format("there is no command \"{}\"; {}", name, advice));
  throw UsageError(
      fmt::format("there is no command \"{}\"{}; see lowbit help", name, did_you_mean(name, commands, &Command::name)));
}

}  // namespace lowbit
