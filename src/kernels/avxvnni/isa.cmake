lowbit_isa("x86_64|AMD64" -mavx2 -mavxvnni -mfma -mf16c ${LOWBIT_INLINE_AT_ONCE})
