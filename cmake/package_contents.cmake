# CPack runs this between installing into a staging folder and packing that.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(lib ${prefix}/${CPACK_GIMLET_LIBDIR})

# Debian's own places and forms.
file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
file(RENAME ${prefix}/share/doc/gimlet/LICENSE ${prefix}/share/doc/gimlet/copyright)
file(CREATE_LINK copyright ${prefix}/share/doc/gimlet/LICENSE SYMBOLIC) # The README links to it.
execute_process(COMMAND gzip -9n ${prefix}/share/man/man1/gimlet.1 COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY) # Whatever the umask.

# CPack's own search for dependencies would make hard ones of all that any module needs. MPI is only recommended, and
# the CUDA module's cuBLAS comes from NVIDIA, under no name that could be relied on.
file(GLOB needed ${prefix}/bin/gimlet ${lib}/libgimlet.so.* ${lib}/libgimlet-sentencepiece.so)
file(GLOB optional ${lib}/libgimlet-mpi.so)
set(scratch ${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps)
file(WRITE ${scratch}/debian/control "") # It refuses to run without one.
file(MAKE_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN) # It knows a package's root by this.
execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 -dDepends ${needed} -dRecommends ${optional}
  WORKING_DIRECTORY ${scratch} OUTPUT_VARIABLE fields COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)

string(REGEX MATCH "shlibs:Depends=([^\n]+)" _ "${fields}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${CMAKE_MATCH_1}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS dataset-fashion-mnist)
if(fields MATCHES "shlibs:Recommends=([^\n]+)")
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", ${CMAKE_MATCH_1}, openmpi-bin")
endif()
