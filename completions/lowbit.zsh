#compdef lowbit
# The program writes its own completion, so this file suits any build, even one made for another machine.
local script
script=$(lowbit completion zsh 2>/dev/null) && eval "$script" && _lowbit "$@"
