# A project of its own, which tools/build_llama_cpp_arm.sh configures.
cmake_minimum_required(VERSION 3.21)
project(llama_workload C CXX)

set(BUILD_SHARED_LIBS OFF)
set(GGML_NATIVE OFF CACHE BOOL "")
set(GGML_OPENMP OFF CACHE BOOL "")
set(GGML_CPU_REPACK ON CACHE BOOL "")
set(GGML_LLAMAFILE ON CACHE BOOL "")
add_subdirectory(${LLAMA_CPP_SOURCE} llama.cpp EXCLUDE_FROM_ALL)

add_executable(llama_workload llama_workload.cpp)
target_compile_features(llama_workload PRIVATE cxx_std_20)
target_link_libraries(llama_workload PRIVATE llama)
