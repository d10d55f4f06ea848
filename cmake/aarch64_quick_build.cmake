# The cross build exists to check the arithmetic, so it spends compile time only on the layers that do the arithmetic.
set(LOWBIT_LIGHT_OPTIMIZATION -O0 CACHE STRING "")
set(target "$<TARGET_PROPERTY:NAME>")
add_compile_options("$<$<IN_LIST:${target},lowbit_engine;lowbit_eval>:-O0>")
add_compile_options("$<$<IN_LIST:${target},lowbit_io;lowbit_text;lowbit_model>:-Og>")
