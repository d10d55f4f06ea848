cmake_minimum_required(VERSION 3.22)
project(reply LANGUAGES C)

find_package(lowbit REQUIRED)
add_executable(reply reply.c)
target_link_libraries(reply PRIVATE lowbit::lowbit)
