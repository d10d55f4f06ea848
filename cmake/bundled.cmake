# Builds the libraries that this configuration needs from their sources, with its own toolchain, and has every later
# search look there and nowhere else. cmake/bundled/ has the recipes.
set(LOWBIT_SOURCES ${PROJECT_SOURCE_DIR}/build/sources CACHE PATH "What scripts/dependency_sources.sh unpacked")
# A folder that lacks the chat page's libraries is unpacked again.
if(NOT EXISTS ${LOWBIT_SOURCES}/complete OR NOT EXISTS ${LOWBIT_SOURCES}/headers/usr/share/javascript/marked)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/dependency_sources.sh ${LOWBIT_SOURCES} COMMAND_ERROR_IS_FATAL ANY)
endif()

set(bundled ${PROJECT_BINARY_DIR}/bundled)
set(settings -DCMAKE_INSTALL_PREFIX=${bundled}/prefix)
foreach(name CMAKE_TOOLCHAIN_FILE ANDROID_ABI ANDROID_PLATFORM LOWBIT_ZIG_TARGET LOWBIT_SOURCES LOWBIT_HUB
             LOWBIT_LINE_EDITOR LOWBIT_PICTURES LOWBIT_TESTS)
  list(APPEND settings -D${name}=${${name}})
endforeach()
message(NOTICE "Building the bundled libraries in ${bundled}, where they are missing.")
execute_process(COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/bundled -B ${bundled} -G Ninja --no-warn-unused-cli
                        ${settings} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} --build ${bundled} --parallel 1 OUTPUT_VARIABLE log ERROR_VARIABLE log
                RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "${log}")
endif()

list(PREPEND CMAKE_FIND_ROOT_PATH ${bundled}/prefix ${LOWBIT_SOURCES}/headers/usr)
list(PREPEND CMAKE_PREFIX_PATH /)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(PKG_CONFIG_USE_CMAKE_PREFIX_PATH OFF)
set(PKG_CONFIG_ARGN --static)
set(ENV{PKG_CONFIG_LIBDIR} ${bundled}/prefix/lib/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")
# Without these, their headers declare imports from a DLL.
add_compile_definitions(PCRE2_STATIC UTF8PROC_STATIC CURL_STATICLIB)
set(LOWBIT_BUNDLED_LICENCES ${bundled}/prefix/licences)
