if(NOT CMAKE_SYSTEM_NAME STREQUAL "Darwin")
  return()
endif()

lowbit_port_folders(posix macos)
set(LOWBIT_PROGRAM_LINK_OPTIONS LINKER:-dead_strip PARENT_SCOPE)

function(lowbit_export_only target)
  list(JOIN ARGN "*\n_" patterns)
  set(list ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
  file(CONFIGURE OUTPUT ${list} CONTENT "_${patterns}*\n")
  target_link_options(${target} PRIVATE LINKER:-dead_strip)
  # zig's linker takes no such list. There, hidden visibility leaves only the standard library's symbols beside ours.
  if(NOT CMAKE_CROSSCOMPILING)
    target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${list})
  endif()
endfunction()
