# zig's clang, with its libc++ and the C library of LOWBIT_ZIG_TARGET, such as aarch64-macos.13.3.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LOWBIT_ZIG_TARGET)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${LOWBIT_ZIG_TARGET})
get_filename_component(toolchains ${CMAKE_CURRENT_LIST_DIR}/../../build/toolchains ABSOLUTE)

if(LOWBIT_ZIG_TARGET MATCHES "macos")
  set(CMAKE_SYSTEM_NAME Darwin)
  set(LOWBIT_TRIPLET ${CMAKE_SYSTEM_PROCESSOR}-apple-darwin)
  # zlib and libpng take the TARGET_OS_MAC that clang predefines for the Mac OS of the 1990s.
  set(CMAKE_C_FLAGS_INIT -fno-define-target-os-macros)
  # CMake insists on finding this, although nothing here calls it.
  find_program(CMAKE_INSTALL_NAME_TOOL false)
else()
  set(CMAKE_SYSTEM_NAME Linux)
  set(LOWBIT_TRIPLET ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  set(LOWBIT_COMPILER_RT ${toolchains}/arm-runtime/libclang_rt.builtins-aarch64.a)
endif()

file(GLOB zig ${toolchains}/zig/lib/*/site-packages/ziglang/zig)
set(tools ${toolchains}/${LOWBIT_ZIG_TARGET})
foreach(tool cc c++ ar ranlib)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/zig_tool.sh.in ${tools}/${tool} @ONLY
                 FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endforeach()
set(CMAKE_C_COMPILER ${tools}/cc)
set(CMAKE_CXX_COMPILER ${tools}/c++)
set(CMAKE_AR ${tools}/ar CACHE FILEPATH "")
set(CMAKE_RANLIB ${tools}/ranlib CACHE FILEPATH "")
set(CMAKE_EXE_LINKER_FLAGS_INIT -s)
set(CMAKE_SHARED_LINKER_FLAGS_INIT -s)
