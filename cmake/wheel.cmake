# What a wheel holds beside python/lowbit. scikit-build-core installs this in place of install.cmake.

# A wheel cannot hold symbolic links, so the library takes its plain name.
set_property(TARGET lowbit_shared PROPERTY VERSION)
set_property(TARGET lowbit_shared PROPERTY SOVERSION)
# Dependencies outside the system's folders, such as conda's, are found again where the build found them.
set_target_properties(lowbit_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS lowbit_shared DESTINATION lowbit)

if(LOWBIT_PROGRAM)
  set_target_properties(lowbit PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS lowbit DESTINATION ${SKBUILD_SCRIPTS_DIR})
  lowbit_install_script_licences(${SKBUILD_DATA_DIR}/share/doc/lowbit/licences)
  include(cmake/completions.cmake)
  lowbit_install_completions(${SKBUILD_DATA_DIR}/share)
endif()
