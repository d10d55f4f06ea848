# Static aarch64 programs, against the libraries that scripts/arm_sysroot.sh unpacks.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
get_filename_component(sysroot ${CMAKE_CURRENT_LIST_DIR}/../build/aarch64/sysroot ABSOLUTE)
set(CMAKE_CROSSCOMPILING_EMULATOR ${sysroot}/../../emulator/qemu-aarch64 -cpu max)

# gcc cannot build the SME kernels, so it is clang unless CMAKE_CXX_COMPILER names another. Either uses gcc's libraries.
include(${CMAKE_CURRENT_LIST_DIR}/clang_toolchain.cmake)
if(CMAKE_CXX_COMPILER MATCHES "clang")
  set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)
  string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -fuse-ld=lld")
  file(GLOB LOWBIT_COMPILER_RT ${sysroot}/usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.builtins-aarch64.a)
endif()

set(CMAKE_FIND_ROOT_PATH ${sysroot})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${sysroot})
set(ENV{PKG_CONFIG_LIBDIR} ${sysroot}/usr/lib/aarch64-linux-gnu/pkgconfig)
