find_package(GTest REQUIRED)

# tests/unit/LAYER/ becomes the program LAYER_test, which links that layer alone.
file(GLOB folders CONFIGURE_DEPENDS unit/*)
foreach(folder IN LISTS folders)
  get_filename_component(layer ${folder} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${layer}_test ${sources})
  target_link_libraries(${layer}_test PRIVATE lowbit_${layer} GTest::gmock GTest::gtest_main)
  target_include_directories(${layer}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${layer}_test PRIVATE LOWBIT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  # Optimizing the tests' own code costs far more time than it saves.
  target_compile_options(${layer}_test PRIVATE -O0)
  add_test(NAME ${layer} COMMAND ${layer}_test)
endforeach()
