# Hexagon V66 with 128-byte vectors, by any clang from 14 on. Later cores run the same code.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR hexagon)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET hexagon-unknown-linux-musl)
  set(CMAKE_${language}_FLAGS_INIT "-mv66 -mhvx -mhvx-length=128b")
endforeach()
