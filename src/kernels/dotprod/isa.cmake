lowbit_isa("aarch64|arm64" -march=armv8.2-a+dotprod -mtune=neoverse-n1 ${LOWBIT_SOURCE_ORDER})
