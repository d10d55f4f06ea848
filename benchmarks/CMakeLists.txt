find_package(benchmark REQUIRED)

add_executable(kernel_benchmark kernel_benchmark.cpp)
target_link_libraries(kernel_benchmark PRIVATE lowbit_kernels benchmark::benchmark)
target_include_directories(kernel_benchmark PRIVATE ${PROJECT_SOURCE_DIR}/tests)

add_executable(packing_benchmark packing_benchmark.cpp)
target_link_libraries(packing_benchmark PRIVATE lowbit_kernels lowbit_formats benchmark::benchmark)
target_include_directories(packing_benchmark PRIVATE ${PROJECT_SOURCE_DIR}/tests)

add_executable(sampler_benchmark sampler_benchmark.cpp)
target_link_libraries(sampler_benchmark PRIVATE lowbit_engine benchmark::benchmark)

add_executable(schema_benchmark schema_benchmark.cpp)
target_link_libraries(schema_benchmark PRIVATE lowbit_text)
