# Each file in targets/ is one libFuzzer program. Other presets only list them, so that clang-tidy can read them.
option(GIMLET_FUZZ "Build the fuzz targets; needs clang and GIMLET_SANITIZE" OFF)

file(GLOB support CONFIGURE_DEPENDS *.c)
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
if(NOT GIMLET_FUZZ)
  add_library(gimlet_fuzz_sources OBJECT EXCLUDE_FROM_ALL ${support} ${targets})
  target_link_libraries(gimlet_fuzz_sources PRIVATE gimlet_bindings)
  return()
endif()

# clang's check of pointers also refuses NULL + 0, the end of every empty list. The sanitize preset has GCC's.
foreach(folder core data checkpoints bindings)
  target_compile_options(gimlet_${folder} PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow -g1)
endforeach()
# No model or kernel runs here, and they would take most of the build's time.
foreach(part models kernels_portable kernels_avx2 kernels_avx512)
  if(TARGET gimlet_${part})
    target_compile_options(gimlet_${part} PRIVATE -O0 -g0 -fno-sanitize=all)
  endif()
endforeach()

add_library(gimlet_fuzz_support STATIC EXCLUDE_FROM_ALL ${support})
target_link_libraries(gimlet_fuzz_support PUBLIC gimlet_bindings)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name} PRIVATE gimlet_fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer LINKER:--disable-new-dtags)
  # Where gimlet itself would be, so that they find the modules and the configs.
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH $ORIGIN)
endforeach()
foreach(program fuzz_overrides fuzz_gin)
  target_link_options(${program} PRIVATE LINKER:--wrap=lua_sethook,--wrap=gm_read_file,--wrap=gm_list_checkpoints)
endforeach()
add_dependencies(fuzz_vocabularies gimlet-sentencepiece)
# clang gives a module no sanitizer's runtime, and this one only passes calls on to the library.
target_compile_options(gimlet-sentencepiece PRIVATE -fno-sanitize=all)
target_link_options(gimlet-sentencepiece PRIVATE -fno-sanitize=all)
