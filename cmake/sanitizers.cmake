set(LOWBIT_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
if(NOT LOWBIT_SANITIZE)
  return()
endif()

# The level comes from the preset, and the libraries' own assertions stay on.
set(CMAKE_CXX_FLAGS_RELEASE "")
add_compile_options(-g1 -fsanitize=${LOWBIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${LOWBIT_SANITIZE})
# A process can hold one copy of the runtime, which the library must therefore share with whatever loads it.
if(LOWBIT_LIBRARY AND CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                  OUTPUT_VARIABLE runtime)
  get_filename_component(runtime_folder "${runtime}" DIRECTORY)
  add_link_options(-shared-libsan LINKER:-rpath,${runtime_folder})
endif()
