file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
if(EMSCRIPTEN)
  add_library(lowbit_shared STATIC ${sources})
else()
  add_library(lowbit_shared SHARED ${sources})
  lowbit_export_only(lowbit_shared lowbit_)
endif()
add_library(lowbit::lowbit ALIAS lowbit_shared)
# The name that tests/unit/capi links.
add_library(lowbit_capi ALIAS lowbit_shared)
lowbit_compile_in_units(lowbit_shared)
lowbit_optimize_lightly(lowbit_shared)
target_include_directories(lowbit_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(lowbit_shared PRIVATE lowbit_chat)
target_compile_definitions(lowbit_shared PRIVATE LOWBIT_BUILDING_LIBRARY LOWBIT_VERSION="${PROJECT_VERSION}")

set_target_properties(lowbit_shared PROPERTIES
  OUTPUT_NAME lowbit
  EXPORT_NAME lowbit
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
