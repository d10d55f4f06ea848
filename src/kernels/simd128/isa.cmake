lowbit_isa("wasm" -msimd128)
