lowbit_isa("aarch64|arm64" -march=armv8.2-a+dotprod+i8mm ${LOWBIT_SOURCE_ORDER})
