// The one file that includes CLI11, which is slow to compile.
#include <algorithm>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "cli/command.h"
#include "cli/help_text.h"
#include "cli/respelling.h"
#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

using Option = Options::Option;

void add_option(CLI::App& app, const Option& option) {
  std::vector<std::string> names = CLI::detail::split(option.names, ',');
  std::ranges::transform(names, names.begin(), name_in_cli11);
  CLI::Option* added = option.placeholder.empty()
                           ? app.add_flag(CLI::detail::join(names))->disable_flag_override()
                           : app.add_option(CLI::detail::join(names))->type_name(option.placeholder);
  added->take_all()->each(option.take);
}

}  // namespace

Command* parse_command_line(std::span<const std::string> arguments,
                            std::span<const std::unique_ptr<Command>> commands) {
  if (arguments.empty()) throw UsageError("name a command, as in lowbit run smollm2; lowbit help lists them");
  if (arguments[0] == "--version" || arguments[0] == "--help" || arguments[0] == "-h") {
    print(arguments[0] == "--version" ? "lowbit " LOWBIT_VERSION "\n" : program_help(commands));
    return nullptr;
  }
  Command& command = command_named(arguments[0], commands);
  command.all_commands = commands;
  const Options options = command.all_options();
  auto [words, asks_for_help] = respell_arguments(command.name, options, arguments.subspan(1));
  if (asks_for_help) {
    print(brief_help(command));
    return nullptr;
  }

  CLI::App app;
  app.set_help_flag();
  // On Windows, a path that starts with a slash would be taken for an option.
  app.allow_windows_style_options(false);
  for (const Option& option : options.all()) add_option(app, option);
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see lowbit {} --help", error.what(), command.name));
  }
  return &command;
}

}  // namespace lowbit
