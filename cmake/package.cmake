# The Debian package: `cpack --config build/release/CPackConfig.cmake`. package_contents.cmake completes it.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/package_contents.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_GIMLET_LIBDIR ${CMAKE_INSTALL_LIBDIR})

# Debian requires the field. Whoever publishes a package gives their own, with `cpack -D`.
set(CPACK_PACKAGE_CONTACT "Built from source <unmaintained@gimlet.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "machine-learning experiments described in short Lua files")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "\
One program trains, evaluates and sweeps models, on the CPU, on NVIDIA GPUs
and over MPI. It checks the whole config before it runs, and repeats bit for bit.
The package also has ready-made configs, libgimlet with its headers, and the manual.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)

file(CONFIGURE OUTPUT generated/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/generated/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

include(CPack)
