# libgimlet, and what `cmake --install` installs.
include(CMakePackageConfigHelpers)

# The number in the SONAME. It changes only if a program built against an earlier libgimlet would stop working.
set(GIMLET_SOVERSION 1)

# The committed list is all that is exported, whatever the static libraries inside would add.
set(symbol_list ${PROJECT_SOURCE_DIR}/bindings/c/symbols.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${symbol_list})
file(STRINGS ${symbol_list} symbols)
file(CONFIGURE OUTPUT generated/libgimlet.map CONTENT "{ global: @symbols@; local: *; };\n" @ONLY)
list(TRANSFORM symbols PREPEND LINKER:--require-defined= OUTPUT_VARIABLE required_symbols)

add_library(libgimlet SHARED core/base/version.c)
target_link_libraries(libgimlet PRIVATE gimlet_bindings)
target_link_options(libgimlet PRIVATE ${required_symbols} LINKER:--no-undefined LINKER:-z,nodelete
  LINKER:--version-script=${PROJECT_BINARY_DIR}/generated/libgimlet.map)
set_target_properties(libgimlet PROPERTIES OUTPUT_NAME gimlet EXPORT_NAME gimlet SOVERSION ${GIMLET_SOVERSION}
  LINK_DEPENDS ${PROJECT_BINARY_DIR}/generated/libgimlet.map BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

# A plug-in needs only its header: it links to nothing.
add_library(gimlet_plugin_header INTERFACE)
set_target_properties(gimlet_plugin_header PROPERTIES EXPORT_NAME plugin)

# Both the program and the library find the modules through their run paths. Those are the same before and after
# installing: to make room for another, CMake would add empty entries, which stand for the working folder.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(gimlet PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN;$ORIGIN/${bin_to_lib}")
foreach(module gimlet-cuda gimlet-mpi gimlet-sentencepiece)
  if(TARGET ${module})
    # To the libraries that it needs.
    set_target_properties(${module} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${module} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()

install(TARGETS gimlet)
install(TARGETS libgimlet gimlet_plugin_header EXPORT gimlet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY bindings/c/include/gimlet TYPE INCLUDE)
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/gimlet)
install(FILES README.md LICENSE TYPE DOC)
# What is linked in statically goes with its licence, where the system has the text.
if(static_hdf5)
  install(FILES /usr/share/doc/libhdf5-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME LICENSE.hdf5 OPTIONAL)
endif()
if(TARGET gimlet-cuda)
  install(FILES ${CUDAToolkit_BIN_DIR}/../EULA.txt DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME LICENSE.cuda OPTIONAL)
endif()
install(DIRECTORY docs examples TYPE DOC PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE)

# The program writes its own page, from the table that it parses its arguments by.
add_custom_command(TARGET gimlet POST_BUILD COMMAND gimlet help --man > generated/gimlet.1
  BYPRODUCTS generated/gimlet.1)
install(FILES ${PROJECT_BINARY_DIR}/generated/gimlet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES bindings/cli/editors/bash.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME gimlet)
install(FILES bindings/cli/editors/zsh.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _gimlet)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gimlet)
install(EXPORT gimlet NAMESPACE gimlet:: FILE gimlet-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(generated/gimlet-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/generated/gimlet-config-version.cmake DESTINATION ${package_folder})

# Relative to the file itself, so that it holds for `cmake --install --prefix` and for a folder that has moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/gimlet.pc.in generated/gimlet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/generated/gimlet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(cmake/package.cmake)
