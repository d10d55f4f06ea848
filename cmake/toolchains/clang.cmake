# The clang that `make` installs, unless CMAKE_CXX_COMPILER names another compiler.
if(NOT CMAKE_CXX_COMPILER)
  execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/../../scripts/llvm_version.sh OUTPUT_VARIABLE llvm
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(CMAKE_CXX_COMPILER clang++-${llvm})
endif()
