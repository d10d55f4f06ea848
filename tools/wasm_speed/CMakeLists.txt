# llama.cpp for Node, with threads and relaxed SIMD. Its default of 64-bit memory is off, since that is slower.
cmake_minimum_required(VERSION 3.22)
project(llama_speed LANGUAGES C CXX)

add_compile_options(-pthread -msimd128 -mrelaxed-simd -fwasm-exceptions)
foreach(option LLAMA_WASM_MEM64 LLAMA_BUILD_HTML GGML_OPENMP GGML_NATIVE)
  set(${option} OFF CACHE BOOL "")
endforeach()
add_subdirectory(${LLAMA_CPP_SOURCE} llama.cpp EXCLUDE_FROM_ALL)

add_executable(llama_speed llama_speed.cpp)
set_target_properties(llama_speed PROPERTIES SUFFIX .cjs)
target_link_libraries(llama_speed PRIVATE llama)
# As for lowbit, LLVM optimizes the code and Binaryen does not: the one from conda-forge is too old for Emscripten 4.
target_link_options(llama_speed PRIVATE -O1 -sASSERTIONS=0 -pthread -fwasm-exceptions -sPROXY_TO_PTHREAD -sPTHREAD_POOL_SIZE=8
                    -sNODERAWFS -sINITIAL_MEMORY=2000MB -sSTACK_SIZE=8MB -sDEFAULT_PTHREAD_STACK_SIZE=8MB
                    -sEXIT_RUNTIME)
