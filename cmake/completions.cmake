# Installs the completion of bash, fish and zsh where they look for it, under the data folder `share`.
function(lowbit_install_completions share)
  set(scripts ${PROJECT_SOURCE_DIR}/completions)
  install(FILES ${scripts}/lowbit.bash DESTINATION ${share}/bash-completion/completions RENAME lowbit)
  install(FILES ${scripts}/lowbit.fish DESTINATION ${share}/fish/vendor_completions.d)
  # Under /usr, Debian's zsh looks in a folder of its own. The prefix is known only when installing or packaging.
  string(CONFIGURE [[
    set(zsh_folder "@share@/zsh/site-functions")
    if(CMAKE_INSTALL_PREFIX MATCHES "/usr/?$" AND EXISTS /etc/debian_version)
      set(zsh_folder "@share@/zsh/vendor-completions")
    endif()
    get_filename_component(zsh_folder "${zsh_folder}" ABSOLUTE BASE_DIR "${CMAKE_INSTALL_PREFIX}")
    file(INSTALL "@scripts@/lowbit.zsh" DESTINATION "${zsh_folder}" RENAME _lowbit)
  ]] install_for_zsh @ONLY)
  install(CODE "${install_for_zsh}")
endfunction()
