// The one file that includes CLI11, which is slow to compile.
#include <algorithm>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "cli/command.h"
#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

/// llama.cpp has long names behind one dash, such as -sys. CLI11 knows them behind two.
std::string with_two_dashes(const std::string& name) {
  return name.size() > 2 && name[0] == '-' && name[1] != '-' ? "-" + name : name;
}

void add_option(CLI::App& app, const Options::Option& option) {
  std::vector<std::string> names = CLI::detail::split(option.names, ',');
  std::ranges::transform(names, names.begin(), with_two_dashes);
  CLI::Option* added = option.placeholder.empty()
                           ? app.add_flag(CLI::detail::join(names))->disable_flag_override()
                           : app.add_option(CLI::detail::join(names))->type_name(option.placeholder);
  added->description(option.help)->take_all()->each(option.take);
  if (option.takes_several) added->expected(1, -1)->allow_extra_args();
}

/// CLI11 would read llama.cpp's -fa as "-f a", and -ngl as "-n gl".
bool is_word_behind_one_dash(std::string_view argument) {
  const auto is_letter = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  return argument.size() > 2 && argument[0] == '-' && is_letter(argument[1]) && is_letter(argument[2]);
}

/// The value to put after an option whose own is optional, unless `next` is one. Empty if there is none to put.
std::string omitted_value(const std::string& name, std::string_view next, const Options& options) {
  for (const Options::Option& option : options.all()) {
    if (option.optional_values.empty() || std::ranges::count(CLI::detail::split(option.names, ','), name) == 0)
      continue;
    if (std::ranges::count(option.optional_values, next) == 0) return option.optional_values.front();
  }
  return {};
}

/// Leaves values alone, so that a prompt may look like an option.
void respell_options(std::vector<std::string>& arguments, const CLI::App& app, const Options& options) {
  for (size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    if (!arguments[i].starts_with('-')) continue;
    const std::string name = with_two_dashes(arguments[i]);
    const CLI::Option* option = app.get_option_no_throw(name);
    if (option == nullptr && is_word_behind_one_dash(arguments[i])) {
      throw UsageError(fmt::format("there is no option {}; see lowbit {} --help", arguments[i], app.get_name()));
    }
    if (option == nullptr) continue;
    const std::string omitted = omitted_value(arguments[i], i + 1 < arguments.size() ? arguments[i + 1] : "", options);
    if (!omitted.empty()) arguments.insert(arguments.begin() + static_cast<ptrdiff_t>(i) + 1, omitted);
    arguments[i] = name;
    if (option->get_expected_min() > 0) ++i;
  }
}

}  // namespace

Command* parse_command_line(std::vector<std::string> arguments, std::span<const std::unique_ptr<Command>> commands) {
  CLI::App app("Runs language models with 1 to 8 bit weights on the CPU.", "lowbit");
  app.set_version_flag("--version", "lowbit " LOWBIT_VERSION);
  // On Windows, a path that starts with a slash would be taken for an option.
  app.allow_windows_style_options(false);
  app.require_subcommand(0, 1);
  app.footer("`lowbit COMMAND --help` lists a command's options.");
  app.get_formatter()->column_width(44);

  Command* chosen = nullptr;
  for (const auto& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command->name, command->summary)->footer("");
    if (arguments.empty() || arguments.front() != command->name) continue;
    chosen = command.get();
    chosen->all_commands = commands;
    Options options;
    command->declare(options);
    for (const Options::Option& option : options.all()) add_option(*subcommand, option);
    respell_options(arguments, *subcommand, options);
  }
  if (chosen == nullptr && !arguments.empty() && !arguments.front().starts_with('-')) {
    throw UsageError(fmt::format("there is no command \"{}\"; see lowbit --help", arguments.front()));
  }

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::CallForVersion& version) {
    print_line(version.what());
    return nullptr;
  } catch (const CLI::CallForHelp&) {
    print(app.help());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const std::string command = chosen == nullptr ? "" : fmt::format(" {}", chosen->name);
    throw UsageError(fmt::format("{}; see lowbit{} --help", error.what(), command));
  }
  if (chosen == nullptr) throw UsageError("name a command, such as run or chat; see lowbit --help");
  return chosen;
}

}  // namespace lowbit
