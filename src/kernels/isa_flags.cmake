# Every folder with an isa.cmake is an instruction set. That file calls lowbit_isa(PROCESSOR-PATTERN FLAGS...).
set(LOWBIT_KERNEL_FLAGS -fno-math-errno -Wno-psabi)

macro(lowbit_isa processor)
  set(source ${CMAKE_CURRENT_LIST_DIR}/kernels.cpp)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "${processor}")
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${LOWBIT_KERNEL_FLAGS};${ARGN}")
  else()
    set_source_files_properties(${source} PROPERTIES HEADER_FILE_ONLY ON)
  endif()
endmacro()

file(GLOB isas CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*/isa.cmake)
foreach(isa IN LISTS isas)
  include(${isa})
endforeach()
