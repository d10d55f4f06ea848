find_package(GTest REQUIRED)

# tests/unit/LAYER/ becomes the program LAYER_test, which links that layer alone.
file(GLOB folders CONFIGURE_DEPENDS unit/*)
foreach(folder IN LISTS folders)
  get_filename_component(layer ${folder} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources OR NOT TARGET lowbit_${layer})
    continue()
  endif()
  add_executable(${layer}_test ${sources})
  lowbit_compile_in_units(${layer}_test)
  target_link_libraries(${layer}_test PRIVATE lowbit_${layer} fmt::fmt GTest::gmock GTest::gtest_main)
  target_include_directories(${layer}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${layer}_test PRIVATE LOWBIT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  # Optimizing the tests' own code costs far more time than it saves.
  target_compile_options(${layer}_test PRIVATE -O0)
  # In shards, since under sanitizers one program would keep a core busy for minutes while the others wait.
  foreach(shard RANGE 3)
    add_test(NAME ${layer}/${shard} COMMAND ${layer}_test)
    set_tests_properties(${layer}/${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endforeach()

# It includes the kernels' headers, whose wide vectors are never passed between files.
target_compile_options(kernels_test PRIVATE -Wno-psabi)

# tests/cli runs this program.
add_executable(prediction_logits programs/prediction_logits.cpp)
target_link_libraries(prediction_logits PRIVATE lowbit_engine)

# Only clang's sanitizers bring libFuzzer. Elsewhere the target is here for the linter.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
if(LOWBIT_SANITIZE MATCHES "address" AND CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # The program and the quantizer are slow to build, and only these of their files read anything.
  set(readers cli/habits.cpp cli/options.cpp cli/respelling.cpp cli/chat/chat_input.cpp cli/running_models.cpp
    lab/quantize/journal.cpp lab/quantize/rows_record.cpp)
  list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_executable(fuzzer ${fuzz_sources} ${readers})
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  target_compile_options(fuzzer PRIVATE -fno-sanitize=fuzzer-no-link)
else()
  add_library(fuzzer OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
endif()
lowbit_compile_in_units(fuzzer)
target_link_libraries(fuzzer PRIVATE lowbit_chat)
if(TARGET lowbit_server)
  target_link_libraries(fuzzer PRIVATE lowbit_server)
  target_compile_definitions(fuzzer PRIVATE LOWBIT_SERVER)
endif()
target_include_directories(fuzzer PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(fuzzer PRIVATE LOWBIT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

function(add_stand_in name source optimization)
  add_library(${name} OBJECT wide_tilings/${source})
  target_link_libraries(${name} PRIVATE lowbit_layout)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE ${optimization} -Wno-psabi)
  target_link_libraries(kernels_test PRIVATE ${name})
endfunction()

function(add_wide_tiling table dot)
  add_stand_in(${table} kernels.cpp -O0)
  target_compile_definitions(${table} PRIVATE LOWBIT_TABLE=${table} LOWBIT_PORTABLE_DOT=${dot})
endfunction()

option(LOWBIT_WIDE_TILINGS "Test the tilings of AVX-512 and AVX-VNNI on portable primitives too (slow to build)" OFF)
if(LOWBIT_WIDE_TILINGS)
  add_wide_tiling(kWidePairsKernels unsigned_into_pairs)
  add_wide_tiling(kWideLanesKernels unsigned_into_lane)
  target_compile_definitions(kernels_test PRIVATE LOWBIT_WIDE_TILINGS)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_stand_in(tile_model tile_model.cpp -O2)
  add_stand_in(amx_stand_in amx.cpp -O0)
  if(LOWBIT_WIDE_TILINGS)
    add_stand_in(avxvnni_stand_in avxvnni.cpp -O0)
  endif()

  # tests/full builds this program by hand; the target is here for the linter.
  add_library(bare_metal_digest OBJECT EXCLUDE_FROM_ALL bare_metal/digest.cpp)
  target_link_libraries(bare_metal_digest PRIVATE lowbit_layout)
endif()
