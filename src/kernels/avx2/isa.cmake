lowbit_isa("x86_64|AMD64" -mavx2 -mfma -mf16c ${LOWBIT_INLINE_AT_ONCE})
