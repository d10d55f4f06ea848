# 64-bit Windows 10 or later, by Debian's MinGW. Its "posix" flavour is the one with std::thread.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(LOWBIT_TRIPLET x86_64-w64-mingw32)
set(CMAKE_C_COMPILER ${LOWBIT_TRIPLET}-gcc-posix)
set(CMAKE_CXX_COMPILER ${LOWBIT_TRIPLET}-g++-posix)
set(CMAKE_RC_COMPILER ${LOWBIT_TRIPLET}-windres)
set(CMAKE_C_FLAGS_INIT -D_WIN32_WINNT=0x0A00)
# gcc spills AVX registers with aligned moves, to a stack that Windows aligns to only 16 bytes.
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -Wa,-mbig-obj,-muse-unaligned-vector-move")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static -s")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "-static -s")
set(CMAKE_FIND_ROOT_PATH /usr/${LOWBIT_TRIPLET})
