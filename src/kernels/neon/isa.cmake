lowbit_isa("aarch64|arm64")
