# Most of a file's compile time goes to the standard and JSON headers, so a folder as one unit builds several times
# sooner than its files one by one. The price is that file-local names must differ within a folder.
function(lowbit_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LOWBIT_UNITY} UNITY_BUILD_MODE GROUP)
  # gcc takes an included source for a header, whose anonymous types would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(folder ${folder} NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()
