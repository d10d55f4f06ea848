# What `cmake --install` and CPack lay out. Nothing in it names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/completions.cmake)

install(FILES LICENSE NOTICE TYPE DOC)
# Debian's tools look for this name.
install(FILES LICENSE TYPE DOC RENAME copyright)

if(LOWBIT_PROGRAM)
  install(TARGETS lowbit)
  lowbit_install_completions(${CMAKE_INSTALL_DATADIR})
endif()

if(LOWBIT_LIBRARY)
  install(TARGETS lowbit_shared EXPORT lowbit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES include/lowbit.h TYPE INCLUDE)

  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lowbit)
  install(EXPORT lowbit NAMESPACE lowbit:: FILE lowbit-config.cmake DESTINATION ${package_folder})
  write_basic_package_version_file(lowbit-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/lowbit-version.cmake DESTINATION ${package_folder}
          RENAME lowbit-config-version.cmake)

  file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/lowbit.pc.in lowbit.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/lowbit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  string(TOLOWER "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_SYSTEM_NAME)
  set(CPACK_PACKAGE_CONTACT "The lowbit project" CACHE STRING "The maintainer that the .deb names")
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/package)
  set(CPACK_PACKAGE_DESCRIPTION "The lowbit program, and its C library for CMake and pkg-config.")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # This also has the package run ldconfig.
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${LOWBIT_LIBRARY})
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  if(LOWBIT_HUB)
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
  endif()
  include(CPack)
endif()
