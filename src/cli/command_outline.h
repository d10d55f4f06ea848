#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace lowbit {

/// What a shell needs to know of an option, or of a positional argument.
struct OptionOutline {
  std::vector<std::string> flags;  ///< Its spellings, with their dashes.
  std::string placeholder;         ///< Empty for a switch.
  std::string help;
  std::vector<std::string> choices;  ///< The names that it takes, if they come from a list.
  bool takes_list = false;           ///< Several of those names, with commas between them.
  bool takes_file = false;
};

struct CommandOutline {
  std::string name;
  std::string summary;
  std::vector<OptionOutline> options;
  std::vector<OptionOutline> positionals;
};

/// Builds the outline from the options that the command declares.
CommandOutline outline_of(Command& command);

}  // namespace lowbit
