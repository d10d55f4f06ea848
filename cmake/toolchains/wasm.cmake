# WebAssembly, by the Emscripten on the PATH.
execute_process(COMMAND em-config EMSCRIPTEN_ROOT OUTPUT_VARIABLE emscripten OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
set(EMSCRIPTEN_SYSTEM_PROCESSOR wasm32)
include(${emscripten}/cmake/Modules/Platform/Emscripten.cmake)
if(EMSCRIPTEN_VERSION VERSION_LESS 4)
  message(FATAL_ERROR "Emscripten ${EMSCRIPTEN_VERSION} is too old. Put version 4 first on the PATH, or install it with\n"
                      "  micromamba create -p build/toolchains/emscripten -c conda-forge emscripten=4.0.9")
endif()
# Objects with atomics also link into a module without threads, so everything is compiled once.
set(CMAKE_C_FLAGS_INIT "-matomics -mbulk-memory -msimd128 -fwasm-exceptions")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
