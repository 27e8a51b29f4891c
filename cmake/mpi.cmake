# MPI, as a module that gimlet loads only under a launcher. Without MPI it is left out.
set(GIMLET_MPI AUTO CACHE STRING "Build the MPI module: ON, OFF, or AUTO for wherever MPI is found")

function(gimlet_loads_mpi program)
  if(GIMLET_SANITIZE)
    target_sources(${program} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/mpi_leaks.c)
    # The sanitizer calls dlopen in the program's stead, which only the older kind of run path survives.
    target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
  endif()
endfunction()

if(NOT GIMLET_MPI)
  return()
endif()

find_package(MPI 3.0 QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  if(NOT GIMLET_MPI STREQUAL "AUTO")
    message(FATAL_ERROR "GIMLET_MPI is ON, but no MPI of version 3 or later was found")
  endif()
  message(NOTICE "No MPI of version 3 or later: building for one rank only, and without the tests of several")
  return()
endif()

file(GLOB mpi_sources CONFIGURE_DEPENDS core/parallel/mpi/*.c)
add_library(gimlet-mpi MODULE ${mpi_sources})
target_compile_options(gimlet-mpi PRIVATE -fopenmp-simd)
target_link_libraries(gimlet-mpi PRIVATE $<TARGET_FILE:gimlet_core> MPI::MPI_C m)
target_link_options(gimlet-mpi PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
add_dependencies(gimlet-mpi gimlet_core)
