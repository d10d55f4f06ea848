# SME needs clang 19 or later, and the routines that save its state, which are in compiler-rt but not in an older libgcc.
# Sets LOWBIT_SME_PROCESSORS to a pattern for lowbit_isa, and links `target` to those routines.
function(lowbit_find_sme target)
  set(LOWBIT_SME_PROCESSORS "^$" PARENT_SCOPE)
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    return()
  endif()
  if(NOT LOWBIT_COMPILER_RT AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} --rtlib=compiler-rt -print-libgcc-file-name
                    OUTPUT_VARIABLE LOWBIT_COMPILER_RT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  set(CMAKE_REQUIRED_LIBRARIES)
  if(EXISTS "${LOWBIT_COMPILER_RT}")
    set(CMAKE_REQUIRED_LIBRARIES ${LOWBIT_COMPILER_RT})
  endif()
  set(CMAKE_REQUIRED_FLAGS -march=armv8.2-a+sme2)
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles([[
    #include <arm_sme.h>
    #if defined(__ARM_FEATURE_SVE) || !defined(__clang__)
    #error "SME must not bring SVE with it"
    #endif
    __arm_locally_streaming __arm_new("za", "zt0") void clear() { svzero_zt(0); }
    int main() { clear(); }]] LOWBIT_BUILDS_SME)
  if(LOWBIT_BUILDS_SME)
    set(LOWBIT_SME_PROCESSORS "." PARENT_SCOPE)
    target_link_libraries(${target} PRIVATE ${CMAKE_REQUIRED_LIBRARIES})
    set_source_files_properties(kernels/isa.cpp PROPERTIES COMPILE_DEFINITIONS LOWBIT_SME)
  elseif(APPLE AND CMAKE_CROSSCOMPILING)
    # Only Apple's own linker has those routines. A cross build compiles the kernels all the same, to show that it can.
    set(LOWBIT_SME_PROCESSORS "." PARENT_SCOPE)
    message(NOTICE "The SME kernels are compiled but not linked; a build on a Mac links them.")
  else()
    message(NOTICE "Skipping the SME kernels, which need clang 19 or later and its compiler-rt.")
  endif()
endfunction()
