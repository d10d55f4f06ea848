# The target lowbit_java: liblowbit_jni.so, and with a JDK also lowbit.jar. An app compiles src/ itself.
if(NOT ANDROID)
  find_package(Java 9 QUIET COMPONENTS Development)
  if(Java_FOUND AND NOT CMAKE_CROSSCOMPILING)
    # FindJNI wants AWT, which a headless JDK lacks.
    file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
    cmake_path(GET javac PARENT_PATH jdk_programs)
    find_path(jni_headers jni.h PATHS ${jdk_programs}/../include NO_DEFAULT_PATH)
  endif()
  if(NOT jni_headers)
    message(STATUS "No JDK was found, so the Java binding is not built")
    return()
  endif()
endif()

add_library(lowbit_jni SHARED jni/lowbit_jni.cpp)
target_link_libraries(lowbit_jni PRIVATE lowbit::lowbit)
lowbit_export_only(lowbit_jni JNI_OnLoad)
set_target_properties(lowbit_jni PROPERTIES
  BUILD_RPATH_USE_ORIGIN ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_custom_target(lowbit_java DEPENDS lowbit_jni)

if(NOT ANDROID)
  target_include_directories(lowbit_jni SYSTEM PRIVATE ${jni_headers} ${jni_headers}/linux ${jni_headers}/darwin)
  include(UseJava)
  set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -encoding UTF-8 -Xlint:all,-options)
  file(GLOB java_sources CONFIGURE_DEPENDS src/lowbit/*.java)
  add_jar(lowbit_jar ${java_sources} OUTPUT_NAME lowbit OUTPUT_DIR ${PROJECT_BINARY_DIR})
  add_dependencies(lowbit_java lowbit_jar)
endif()
