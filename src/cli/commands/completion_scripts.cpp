#include "cli/commands/completion_scripts.h"

#include <string_view>
#include <vector>

#include <fmt/ranges.h>

namespace lowbit {
namespace {

constexpr std::string_view kBashStart = R"sh(_lowbit() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} names= flags= files= list= taken=
  # bash splits --flag=value into three words.
  if [[ $word == = ]]; then word=; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD - 2]}; fi
  local command=
  ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
  case $command in
)sh";

constexpr std::string_view kBashEnd = R"sh(  esac
  if [[ $flags && $word == -* ]]; then names=$flags files=; fi
  if [[ $list && $word == *,* ]]; then taken=${word%,*},; fi
  mapfile -t COMPREPLY < <(compgen -P "$taken" -W "$names" -- "${word#"$taken"}")
  [[ $files ]] || compopt +o default 2>/dev/null
  return 0
}
complete -o default -F _lowbit lowbit
)sh";

constexpr std::string_view kZshEnd = R"sh(  esac
}
if [[ $funcstack[1] == _lowbit ]]; then _lowbit "$@"; else compdef _lowbit lowbit; fi
)sh";

constexpr std::string_view kFishStart = R"sh(function __lowbit_command_is
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
function __lowbit_after_command
    test (count (commandline -opc)) = 2; and __lowbit_command_is $argv
end
complete -c lowbit -e
complete -c lowbit -n __lowbit_command_is -f -l help -d 'List the commands'
complete -c lowbit -n __lowbit_command_is -f -l version -d 'Print the version'
)sh";

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string zsh_quoted(std::string_view text) {
  return '"' + with_backslashes(text, "\\\"$`") + '"';
}

std::string fish_quoted(std::string_view text) {
  return '\'' + with_backslashes(text, "\\'") + '\'';
}

std::string with_spaces(const std::vector<std::string>& words) {
  return fmt::format("{}", fmt::join(words, " "));
}

std::string bash_value(const OptionOutline& option) {
  if (option.takes_file) return "files=1";
  return fmt::format("names='{}'{}", with_spaces(option.choices), option.takes_list ? " list=1" : "");
}

std::string bash_branch(const CommandOutline& command) {
  std::string branch = fmt::format("    {})\n      case $before in\n", command.name);
  std::vector<std::string> flags;
  for (const OptionOutline& option : command.options) {
    flags.insert(flags.end(), option.flags.begin(), option.flags.end());
    if (option.placeholder.empty()) continue;
    branch += fmt::format("        {}) {} ;;\n", fmt::join(option.flags, "|"), bash_value(option));
  }
  branch += fmt::format("        *) flags='{}'", with_spaces(flags));
  if (!command.positionals.empty()) {
    const OptionOutline& first = command.positionals.front();
    branch += (first.takes_file ? "; " : "; ((COMP_CWORD == 2)) && ") + bash_value(first);
  }
  return branch + " ;;\n      esac ;;\n";
}

/// As `_arguments` takes it: ":message:action". Free text gets an empty list, since with a blank action zsh would not
/// complete a flag in its place.
std::string zsh_value(const OptionOutline& option) {
  if (option.placeholder.empty()) return "";
  const std::string names = with_spaces(option.choices);
  std::string action = option.takes_file ? "_files" : "()";
  if (!names.empty()) action = option.takes_list ? "_sequence compadd - " + names : '(' + names + ')';
  return fmt::format(":{}:{}", with_backslashes(option.placeholder, ":"), action);
}

std::string zsh_branch(const CommandOutline& command) {
  std::vector<std::string> specs;
  for (const OptionOutline& option : command.options) {
    for (const std::string& flag : option.flags) {
      const bool takes_equals = flag.starts_with("--") && !option.placeholder.empty();
      specs.push_back(zsh_quoted(fmt::format("*{}{}[{}]{}", flag, takes_equals ? "=" : "",
                                             with_backslashes(option.help, "\\[]:"), zsh_value(option))));
    }
  }
  for (const OptionOutline& positional : command.positionals) specs.push_back(zsh_quoted(zsh_value(positional)));
  return fmt::format("    {}) _arguments \\\n      {} ;;\n", command.name, fmt::join(specs, " \\\n      "));
}

std::string fish_option(const OptionOutline& option) {
  std::string text;
  for (const std::string& flag : option.flags) {
    const bool is_long = flag.starts_with("--");
    text += fmt::format(" -{} {}", is_long ? 'l' : flag.size() == 2 ? 's' : 'o', flag.substr(is_long ? 2 : 1));
  }
  if (!option.placeholder.empty()) text += option.takes_file ? " -r -F" : " -x";
  if (!option.choices.empty()) {
    const std::string names = with_spaces(option.choices);
    text += " -a " + fish_quoted(option.takes_list ? "(__fish_append , " + names + ')' : names);
  }
  return text + " -d " + fish_quoted(option.help);
}

}  // namespace

std::string bash_completion(std::span<const CommandOutline> commands) {
  std::string names;
  std::string branches;
  for (const CommandOutline& command : commands) {
    names += command.name + ' ';
    branches += bash_branch(command);
  }
  return fmt::format("{}    '') names='{}' flags='--help --version' ;;\n{}{}", kBashStart, names, branches, kBashEnd);
}

std::string zsh_completion(std::span<const CommandOutline> commands) {
  std::string script = "#compdef lowbit\n_lowbit() {\n  local -a known=(\n";
  for (const CommandOutline& command : commands) {
    script += fmt::format("    {}\n", zsh_quoted(command.name + ':' + command.summary));
  }
  script += R"sh(  )
  if ((CURRENT == 2)); then
    if [[ $PREFIX == -* ]]; then compadd -- --help --version; else _describe command known; fi
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
)sh";
  for (const CommandOutline& command : commands) script += zsh_branch(command);
  return script.append(kZshEnd);
}

std::string fish_completion(std::span<const CommandOutline> commands) {
  std::string script(kFishStart);
  for (const CommandOutline& command : commands) {
    script += fmt::format("complete -c lowbit -n __lowbit_command_is -f -a {} -d {}\n", command.name,
                          fish_quoted(command.summary));
    const std::string start = fmt::format("complete -c lowbit -n '__lowbit_command_is {}'", command.name);
    for (const OptionOutline& option : command.options) script += start + fish_option(option) + '\n';
    const OptionOutline* first = command.positionals.empty() ? nullptr : &command.positionals.front();
    if (first == nullptr || !first->takes_file) script += start + " -f\n";
    if (first != nullptr && !first->choices.empty()) {
      script += fmt::format("complete -c lowbit -n '__lowbit_after_command {}' -a '{}'\n", command.name,
                            with_spaces(first->choices));
    }
  }
  return script;
}

}  // namespace lowbit
