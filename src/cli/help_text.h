#pragma once

#include <memory>
#include <span>
#include <string>

#include "cli/command.h"

namespace lowbit {

/// The commands, and a few examples.
std::string program_help(std::span<const std::unique_ptr<Command>> commands);

/// For `lowbit COMMAND --help`: explains the command's common flags, and names all the others.
std::string brief_help(Command& command);
/// For `lowbit help COMMAND`: explains every flag.
std::string full_help(Command& command);

/// Such as "lowbit run [MODEL] [QUESTION...] [FLAGS]".
std::string usage_of(const Command& command, const Options& options);

}  // namespace lowbit
