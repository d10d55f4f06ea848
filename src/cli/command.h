#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"

namespace lowbit {

class Command {
 public:
  Command(const char* command_name, const char* command_summary) : name(command_name), summary(command_summary) {}
  virtual ~Command() = default;

  virtual void declare(Options& options) = 0;
  /// The flags that most people need, ten at most, which `--help` explains first. Empty if the command has only a few.
  virtual std::vector<std::string> common_flags() const { return {}; }
  /// Called once the options have their values. Throws an Error or a UsageError.
  virtual void run() = 0;

  /// Those that `declare` gives, and the ones that every command takes.
  Options all_options();

  const char* const name;
  const char* const summary;
  /// The program's commands, this one among them. Set before `run`.
  std::span<const std::unique_ptr<Command>> all_commands;
};

std::unique_ptr<Command> run_command();
std::unique_ptr<Command> chat_command();
std::unique_ptr<Command> serve_command();
std::unique_ptr<Command> embed_command();
std::unique_ptr<Command> rerank_command();
std::unique_ptr<Command> tokenize_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> eval_command();
std::unique_ptr<Command> cast_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> pull_command();
std::unique_ptr<Command> list_command();
std::unique_ptr<Command> rm_command();
std::unique_ptr<Command> ps_command();
std::unique_ptr<Command> pack_command();
std::unique_ptr<Command> unpack_command();
std::unique_ptr<Command> quantize_command();
std::unique_ptr<Command> cache_command();
std::unique_ptr<Command> selftest_command();
std::unique_ptr<Command> completion_command();
std::unique_ptr<Command> help_command();

/// A UsageError that names the nearest command, if none has this name.
Command& command_named(std::string_view name, std::span<const std::unique_ptr<Command>> commands);

/// The command that the arguments name, with its options set; or null, after printing the help or the version.
Command* parse_command_line(std::span<const std::string> arguments, std::span<const std::unique_ptr<Command>> commands);

}  // namespace lowbit
