if(NOT CMAKE_SYSTEM_NAME STREQUAL "Windows")
  return()
endif()

lowbit_port_folders(windows)
# The last three are for Boost.Asio, curl and OpenSSL.
target_link_libraries(lowbit_os PUBLIC psapi shell32 mswsock ws2_32 crypt32)
target_compile_definitions(lowbit_os PUBLIC WIN32_LEAN_AND_MEAN)
# See utf8_paths.cpp.
target_link_options(lowbit_os INTERFACE LINKER:--wrap=_ZNKSt7codecvtIwciE5do_inERiPKcS3_RS3_PwS5_RS5_)
# Threads get the stack that they have on Linux, for which the parsers' limits on nesting were chosen.
set(LOWBIT_PROGRAM_LINK_OPTIONS LINKER:--stack,8388608 PARENT_SCOPE)

# A DLL exports only what is declared with dllexport.
function(lowbit_export_only target)
  set_target_properties(${target} PROPERTIES PREFIX "" RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()
