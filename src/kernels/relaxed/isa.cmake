lowbit_isa("wasm" -msimd128 -mrelaxed-simd)
