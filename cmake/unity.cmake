# Most of a file's compile time goes to the standard and JSON headers, so many files as one unit build several times
# sooner than one by one. A unit is a whole layer, and so file-local names must differ within a layer. With LOWBIT_QUICK
# a unit is one folder, which is sooner built again.
function(lowbit_compile_in_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LOWBIT_UNITY} UNITY_BUILD_MODE GROUP)
  # gcc takes an included source for a header, whose anonymous types would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    set(unit all)
    if(LOWBIT_QUICK)
      get_filename_component(unit ${source} DIRECTORY)
      get_filename_component(unit ${unit} NAME)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()
