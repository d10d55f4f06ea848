# The JavaScript module. An engine that lacks relaxed SIMD or shared memory refuses a whole file that uses them, so
# there are four, of which worker.mjs loads one.
add_library(lowbit_bridge OBJECT bridge.cpp)
target_link_libraries(lowbit_bridge PUBLIC lowbit::lowbit lowbit_selftest)
target_compile_options(lowbit_bridge PRIVATE -Os -Wno-missing-field-initializers)

# Linked before lowbit_kernels, this takes the place of that library's own list of instruction sets.
add_library(lowbit_plain_isas OBJECT ${PROJECT_SOURCE_DIR}/src/kernels/isa.cpp)
target_link_libraries(lowbit_plain_isas PRIVATE lowbit_layout)
target_compile_definitions(lowbit_plain_isas PRIVATE LOWBIT_WITHOUT_RELAXED_SIMD)

foreach(engine plain plain-threads relaxed relaxed-threads)
  add_executable(${engine})
  set_target_properties(${engine} PROPERTIES OUTPUT_NAME engine-${engine} SUFFIX .mjs)
  target_link_libraries(${engine} PRIVATE lowbit_bridge embind nodefs.js workerfs.js)
  # LLVM has optimized the code. Above -O1, Binaryen would too, and the one from conda-forge is too old for that.
  target_link_options(${engine} PRIVATE -O1 -g0 -sASSERTIONS=0 -sMODULARIZE -sEXPORT_ES6 -sENVIRONMENT=web,worker,node
                      -sDYNAMIC_EXECUTION=0 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=8MB
                      -sEXPORTED_RUNTIME_METHODS=FS)
  if(engine MATCHES "plain")
    target_link_libraries(${engine} PRIVATE lowbit_plain_isas)
  endif()
  if(engine MATCHES "threads")
    # A worker cannot start while its parent is computing, so all are started first.
    target_link_options(${engine} PRIVATE -pthread -Wno-pthreads-mem-growth -sDEFAULT_PTHREAD_STACK_SIZE=1MB
                        -sPTHREAD_POOL_SIZE=Module.workerCount -sPTHREAD_POOL_SIZE_STRICT=2)
  endif()
  install(FILES $<TARGET_FILE:${engine}> ${CMAKE_CURRENT_BINARY_DIR}/engine-${engine}.wasm DESTINATION .)
endforeach()

configure_file(package.json.in package.json @ONLY)
install(FILES lowbit.mjs lowbit.d.mts storage.mjs worker.mjs demo/index.html demo/demo.mjs ../LICENSE ../NOTICE
              ${CMAKE_CURRENT_BINARY_DIR}/package.json DESTINATION .)
install(DIRECTORY ${LOWBIT_BUNDLED_LICENCES} DESTINATION .)
