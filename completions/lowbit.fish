# The program writes its own completion, so this file suits any build, even one made for another machine.
command -q lowbit; and lowbit completion fish | source
