if(NOT CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
  return()
endif()

lowbit_port_folders(posix linux)
find_package(Threads REQUIRED)
target_link_libraries(lowbit_os PUBLIC Threads::Threads)
target_compile_definitions(lowbit_os PRIVATE _FILE_OFFSET_BITS=64)

function(lowbit_export_only target)
  list(JOIN ARGN "*; " patterns)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${patterns}*; local: *; };\n")
  # The handler of SIGBUS stays installed, so its code must outlive dlclose.
  target_link_options(${target} PRIVATE LINKER:--version-script=${script},--as-needed,--gc-sections,-z,nodelete)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
endfunction()
