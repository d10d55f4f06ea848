# The program writes its own completion, so this file suits any build, even one made for another machine.
eval "$(lowbit completion bash 2>/dev/null)"
