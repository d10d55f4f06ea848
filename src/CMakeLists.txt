# One library per folder, made of every source file in it. A layer links only to those declared before it.
function(lowbit_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.h)
  if(NOT LOWBIT_HUB)
    list(FILTER sources EXCLUDE REGEX "/io/hub/")
  endif()
  add_library(lowbit_${name} STATIC ${sources})
  set_target_properties(lowbit_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(lowbit_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(lowbit_${name} PUBLIC ${ARGN})
  # These two have few headers to share, and each of their files stands for itself.
  if(NOT name MATCHES "kernels|formats")
    lowbit_compile_by_folder(lowbit_${name})
  endif()
endfunction()

lowbit_layer(base fmt::fmt Threads::Threads)
lowbit_layer(layout lowbit_base)
lowbit_layer(kernels lowbit_layout)
lowbit_layer(formats lowbit_layout)
lowbit_layer(ops lowbit_kernels lowbit_formats)
lowbit_layer(io lowbit_formats nlohmann_json::nlohmann_json PkgConfig::utf8proc)
lowbit_layer(text lowbit_io PkgConfig::pcre2 PkgConfig::utf8proc)
lowbit_layer(model lowbit_ops lowbit_io)
lowbit_layer(selftest lowbit_model)
lowbit_layer(engine lowbit_model lowbit_text)
lowbit_layer(eval lowbit_engine)
lowbit_layer(quantize lowbit_engine)

lowbit_layer(compare lowbit_eval lowbit_quantize)

target_include_directories(lowbit_base SYSTEM PRIVATE ${xxhash_headers})

lowbit_find_sme(lowbit_kernels)
include(kernels/isa_flags.cmake)

# Load time is spent in these byte loops, which gcc vectorizes only at -O3.
target_compile_options(lowbit_layout PRIVATE $<$<CONFIG:Release>:-O3>)
target_compile_options(lowbit_formats PRIVATE $<$<CONFIG:Release>:-O3>)
set_source_files_properties(io/ternary_rows.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
# At -O2, gcc otherwise vectorizes only loops of a known length.
target_compile_options(lowbit_quantize PRIVATE $<$<CXX_COMPILER_ID:GNU>:-ftree-vectorize>)

if(LOWBIT_HUB)
  target_link_libraries(lowbit_io PRIVATE CURL::libcurl OpenSSL::Crypto)
  target_compile_definitions(lowbit_io PUBLIC LOWBIT_HUB)
endif()

if(LOWBIT_LIBRARY)
  add_subdirectory(capi)
endif()

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(lowbit ${cli_sources})
lowbit_compile_by_folder(lowbit)
target_link_libraries(lowbit PRIVATE lowbit_compare lowbit_selftest CLI11::CLI11)
target_compile_definitions(lowbit PRIVATE LOWBIT_VERSION="${PROJECT_VERSION}")
set_target_properties(lowbit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(LOWBIT_LINE_EDITOR)
  target_link_libraries(lowbit PRIVATE PkgConfig::libedit)
  target_compile_definitions(lowbit PRIVATE LOWBIT_LINE_EDITOR)
endif()
