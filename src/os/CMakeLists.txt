# A port is a folder with a port.cmake. That file returns unless the build is for its system, and otherwise
#
#   - adds its sources and the system's libraries to lowbit_os;
#   - may set LOWBIT_PROGRAM_LINK_OPTIONS in the parent's scope;
#   - defines lowbit_export_only(TARGET PREFIX...), which hides all but those symbols of a shared library.
add_library(lowbit_os STATIC cpu_x86.cpp file_stamp.cpp)
target_include_directories(lowbit_os PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)

function(lowbit_port_folders)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(lowbit_os PRIVATE ${sources})
endfunction()

file(GLOB ports CONFIGURE_DEPENDS */port.cmake)
foreach(port IN LISTS ports)
  include(${port})
endforeach()
if(NOT COMMAND lowbit_export_only)
  message(FATAL_ERROR "lowbit has no port for ${CMAKE_SYSTEM_NAME}; docs/internals/ports.md says how to add one.")
endif()
lowbit_compile_in_units(lowbit_os)
