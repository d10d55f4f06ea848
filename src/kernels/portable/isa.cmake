lowbit_isa("." ${LOWBIT_INLINE_AT_ONCE})
