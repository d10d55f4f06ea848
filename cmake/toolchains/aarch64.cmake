# Static aarch64 programs, by Debian's cross tools.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
get_filename_component(builds ${CMAKE_CURRENT_LIST_DIR}/../../build ABSOLUTE)
set(CMAKE_CROSSCOMPILING_EMULATOR ${builds}/emulator/qemu-aarch64 -cpu max)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

# gcc cannot build the SME kernels, so it is clang unless CMAKE_CXX_COMPILER names another. Either uses gcc's libraries.
include(${CMAKE_CURRENT_LIST_DIR}/clang.cmake)
if(CMAKE_CXX_COMPILER MATCHES "clang")
  set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)
  string(APPEND CMAKE_CXX_FLAGS_INIT " -fuse-ld=lld -Wno-unused-command-line-argument")
  set(LOWBIT_COMPILER_RT ${builds}/toolchains/arm-runtime/libclang_rt.builtins-aarch64.a)
endif()
