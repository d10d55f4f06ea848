# Every folder with an isa.cmake is an instruction set. That file calls lowbit_isa(PROCESSOR-PATTERN FLAGS...).
set(LOWBIT_KERNEL_FLAGS -fno-math-errno -Wno-psabi)

# The Arm loops are written in an order that just fits the registers. clang would move their loads up, and then spill.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  set(LOWBIT_SOURCE_ORDER -mllvm -enable-misched=false)
endif()

if(NOT LOWBIT_SIMD)
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/isa.cpp PROPERTIES COMPILE_DEFINITIONS LOWBIT_PORTABLE_ONLY)
endif()

macro(lowbit_isa processor)
  set(source ${CMAKE_CURRENT_LIST_DIR}/kernels.cpp)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "${processor}" AND (LOWBIT_SIMD OR source MATCHES "/portable/"))
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${LOWBIT_KERNEL_FLAGS};${ARGN}")
  else()
    set_source_files_properties(${source} PROPERTIES HEADER_FILE_ONLY ON)
  endif()
endmacro()

file(GLOB isas CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*/isa.cmake)
foreach(isa IN LISTS isas)
  include(${isa})
endforeach()
