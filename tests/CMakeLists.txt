pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(gimlet_test_support STATIC ${support})
target_link_libraries(gimlet_test_support PUBLIC gimlet_bindings PkgConfig::CMOCKA)

# Each file in unit/ is one cmocka program.
file(GLOB tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE gimlet_test_support)
  if(NOT name MATCHES "^test_cuda_")
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()
file(GLOB op_cases CONFIGURE_DEPENDS ops/*.c)
target_sources(test_ops PRIVATE ${op_cases})

# End-to-end tests preload this to kill gimlet, or fail one of its calls, at a chosen moment.
add_library(faults MODULE e2e/faults.c)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(faults PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(faults PRIVATE -fno-sanitize=all)
set_target_properties(faults PROPERTIES C_VISIBILITY_PRESET default)

# These run with the emulator as their GPU.
if(GIMLET_CUDA_SOURCES)
  add_subdirectory(emulator)
  function(gimlet_emulated_test name program)
    add_test(NAME ${name} COMMAND ${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_property(TEST ${name} PROPERTY ENVIRONMENT
      GIMLET_TEST_CUDA=1 LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/emulator ${ARGN})
  endfunction()
  gimlet_emulated_test(test_ops_on_cuda test_ops EMULATOR_ORDER=0)
  gimlet_emulated_test(test_ops_on_cuda_reversed test_ops EMULATOR_ORDER=1)
  gimlet_emulated_test(test_ops_on_cuda_shuffled test_ops EMULATOR_ORDER=7)
  gimlet_emulated_test(test_decoding_on_cuda test_decoding)
  gimlet_emulated_test(test_adafactor_on_cuda test_adafactor)
  gimlet_emulated_test(test_cuda_device test_cuda_device)
  gimlet_emulated_test(test_cuda_huge_tensors test_cuda_huge_tensors EMULATOR_TAIL=8 EMULATOR_MEMORY=9000000000000)
endif()

# tests/e2e/test_transport.py runs this under mpirun.
file(GLOB transport_tests CONFIGURE_DEPENDS parallel/*.c)
add_executable(test_transport ${transport_tests})
target_link_libraries(test_transport PRIVATE gimlet_test_support)
set_target_properties(test_transport PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR}) # For the modules.

# tests/e2e/test_subwords.py and scripts/check_published.py compare this with Hugging Face's libraries.
add_executable(recode tokenizing/recode.c)
target_link_libraries(recode PRIVATE gimlet_data)
set_target_properties(recode PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR})

add_subdirectory(fuzz)
add_subdirectory(native)

# scripts/bench.py builds this, to measure the processor's limit.
add_executable(fma_peak EXCLUDE_FROM_ALL pytorch/fma_peak.c)
target_compile_options(fma_peak PRIVATE -march=native -ffp-contract=fast)
target_link_libraries(fma_peak PRIVATE OpenMP::OpenMP_C)
