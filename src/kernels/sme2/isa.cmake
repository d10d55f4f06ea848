lowbit_isa("${LOWBIT_SME_PROCESSORS}" -march=armv8.2-a+sme2)
