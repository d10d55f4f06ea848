# A project of its own, since it has another compiler and needs nothing from src/.
cmake_minimum_required(VERSION 3.22)
project(lowbit_hvx LANGUAGES C CXX)

option(LOWBIT_TESTS "Build the program through which the tests call the library under qemu" ${PROJECT_IS_TOP_LEVEL})
option(LOWBIT_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-O2 -ffreestanding -nostdlibinc -Wall -Wextra -Wshadow $<$<BOOL:${LOWBIT_WERROR}>:-Werror>)

add_library(lowbit_hvx STATIC kernels.cpp lowbit_hvx.cpp)
target_include_directories(lowbit_hvx PUBLIC .)
# An app's DSP side is a shared object.
target_compile_options(lowbit_hvx PRIVATE -fPIC -fno-exceptions -fno-rtti)

if(LOWBIT_TESTS)
  add_executable(run_hvx ../tests/hexagon/run_hvx.c)
  target_link_libraries(run_hvx PRIVATE lowbit_hvx)
  target_link_options(run_hvx PRIVATE -nostdlib -static -fuse-ld=lld)
endif()
