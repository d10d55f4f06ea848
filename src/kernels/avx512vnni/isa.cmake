lowbit_isa("x86_64|AMD64" -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma -mf16c ${LOWBIT_INLINE_AT_ONCE})
