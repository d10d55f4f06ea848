#pragma once

#include <span>
#include <string>

#include "cli/command_outline.h"

// Scripts that teach a shell to complete these commands, once it has sourced them.
namespace lowbit {

std::string bash_completion(std::span<const CommandOutline> commands);
/// This one also works as a file named _lowbit in $fpath.
std::string zsh_completion(std::span<const CommandOutline> commands);
std::string fish_completion(std::span<const CommandOutline> commands);

}  // namespace lowbit
