# The CUDA module's own sources, built by the C++ compiler against the emulator. Nothing here is installed.
enable_language(CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(emulator OBJECT blas.cpp memory.cpp runtime.cpp streams.cpp threads.cpp)
target_include_directories(emulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(emulator PUBLIC nccl_header)
target_compile_options(emulator PUBLIC -Wno-unknown-pragmas -fno-strict-aliasing)
set_source_files_properties(${GIMLET_CUDA_SOURCES} planted.cu PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS "-include;${CMAKE_CURRENT_SOURCE_DIR}/device_code.h")

add_library(emulated_module MODULE ${GIMLET_CUDA_SOURCES})
set_target_properties(emulated_module PROPERTIES OUTPUT_NAME gimlet-cuda)
target_link_libraries(emulated_module PRIVATE emulator $<TARGET_FILE:gimlet_core>)
target_link_options(emulated_module PRIVATE LINKER:-Bsymbolic)
if(NCCL_INCLUDE_DIR) # The stand-in shares the module's streams and memory, so it is the same file under NCCL's name.
  target_sources(emulator PRIVATE nccl.cpp mail.cpp)
  file(CREATE_LINK libgimlet-cuda.so ${CMAKE_CURRENT_BINARY_DIR}/libnccl.so.2 SYMBOLIC)
endif()

add_library(emulated_driver MODULE driver.c)
set_target_properties(emulated_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)

add_executable(planted planted.cu ${PROJECT_SOURCE_DIR}/core/backends/cuda/queue.cu)
target_link_libraries(planted PRIVATE emulator gimlet_core)
add_dependencies(emulated_module gimlet_core emulated_driver)
