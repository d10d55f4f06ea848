cmake_minimum_required(VERSION 3.22)
project(zlib LANGUAGES C)

set(source ${LOWBIT_SOURCES}/zlib)
file(GLOB files ${source}/*.c)
list(FILTER files EXCLUDE REGEX "/gz[a-z]*.c$")
add_library(z STATIC ${files})
install(TARGETS z)
install(FILES ${source}/zconf.h ${source}/zlib.h TYPE INCLUDE)
