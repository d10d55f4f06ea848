lowbit_isa(".")
