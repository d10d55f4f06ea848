if(NOT CMAKE_SYSTEM_NAME STREQUAL "Emscripten")
  return()
endif()

# There is no program, and so no terminal, signals or sensors. js/ has the module.
lowbit_port_folders(wasm)
target_sources(lowbit_os PRIVATE posix/environment.cpp posix/file.cpp)

function(lowbit_export_only target)
  message(FATAL_ERROR "WebAssembly has no shared libraries")
endfunction()
