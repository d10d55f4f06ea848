lowbit_isa("aarch64|arm64" -mtune=neoverse-n1 ${LOWBIT_SOURCE_ORDER})
