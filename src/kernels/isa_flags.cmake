# Every folder with an isa.cmake is an instruction set. That file calls lowbit_isa(PROCESSOR-PATTERN FLAGS...).
set(LOWBIT_KERNEL_FLAGS -fno-math-errno -Wno-psabi)

if(LOWBIT_SANITIZE)
  # With a check at every access, the unrolled kernels would take several minutes for each instruction set.
  list(APPEND LOWBIT_KERNEL_FLAGS -DLOWBIT_UNFORCED_INLINING -DLOWBIT_NO_UNROLLING)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # gcc optimizes always_inline functions again at each level of nesting. Without its limits, the ordinary inliner
  # gives the generic kernels the same code in two thirds of the time.
  set(LOWBIT_INLINE_AT_ONCE -DLOWBIT_UNFORCED_INLINING)
  foreach(limit max-inline-insns-single large-function-insns inline-unit-growth large-stack-frame-growth)
    list(APPEND LOWBIT_INLINE_AT_ONCE --param=${limit}=1000000)
  endforeach()
endif()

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
