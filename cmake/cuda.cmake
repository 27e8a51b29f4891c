# The CUDA back end, as a module that gimlet loads only where it finds a driver. Without a toolkit it is left out.
set(GIMLET_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for wherever nvcc is found")
option(GIMLET_NCCL "Fail if the CUDA back end would be built without NCCL" OFF)
if(NOT GIMLET_CUDA)
  return()
endif()

find_package(CUDAToolkit 12.0 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::cublas)
  if(NOT GIMLET_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "GIMLET_CUDA is ON, but no CUDA toolkit of version 12 or later, with cuBLAS, was found")
  endif()
  message(NOTICE "No CUDA toolkit of version 12 or later: building for the CPU only, and without the CUDA tests")
  return()
endif()

file(GLOB GIMLET_CUDA_SOURCES CONFIGURE_DEPENDS core/backends/cuda/*.cu core/ops/*/cuda.cu)

# Only NCCL's header is needed here. The module loads the library when ranks connect.
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_ROOT PATH_SUFFIXES include)
add_library(nccl_header INTERFACE)
target_link_libraries(nccl_header INTERFACE ${CMAKE_DL_LIBS})
if(NCCL_INCLUDE_DIR)
  target_include_directories(nccl_header SYSTEM INTERFACE ${NCCL_INCLUDE_DIR})
  target_compile_definitions(nccl_header INTERFACE GM_HAS_NCCL)
elseif(GIMLET_NCCL)
  message(FATAL_ERROR "GIMLET_NCCL is ON, but nccl.h was not found")
else()
  message(NOTICE "No nccl.h: building for one GPU only, and without the NCCL tests")
endif()

# The sanitizers cannot see inside a GPU. That build runs the same sources under the emulator only.
if(GIMLET_SANITIZE)
  return()
endif()

set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90) # Machine code for both, and PTX for later cards.
endif()
enable_language(CUDA)

add_library(gimlet-cuda MODULE ${GIMLET_CUDA_SOURCES})
set_target_properties(gimlet-cuda PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY Static)
target_compile_options(gimlet-cuda PRIVATE --Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Werror
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
target_link_libraries(gimlet-cuda PRIVATE $<TARGET_FILE:gimlet_core> CUDA::cublas nccl_header)
target_link_options(gimlet-cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
add_dependencies(gimlet-cuda gimlet_core)
