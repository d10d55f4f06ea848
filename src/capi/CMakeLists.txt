file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(lowbit_shared SHARED ${sources})
add_library(lowbit::lowbit ALIAS lowbit_shared)
# The name that tests/unit/capi links.
add_library(lowbit_capi ALIAS lowbit_shared)
lowbit_compile_in_units(lowbit_shared)
lowbit_optimize_lightly(lowbit_shared)
target_include_directories(lowbit_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(lowbit_shared PRIVATE lowbit_chat)
target_compile_definitions(lowbit_shared PRIVATE LOWBIT_VERSION="${PROJECT_VERSION}")

# Hidden visibility alone would still export the standard library's templates.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(lowbit_shared PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed LINKER:--gc-sections)
# The handler of SIGBUS stays installed, so its code must outlive dlclose.
target_link_options(lowbit_shared PRIVATE LINKER:-z,nodelete)
set_target_properties(lowbit_shared PROPERTIES
  OUTPUT_NAME lowbit
  EXPORT_NAME lowbit
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
