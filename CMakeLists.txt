cmake_minimum_required(VERSION 3.21)
project(gimlet VERSION 0.1.0 LANGUAGES C)

option(GIMLET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GIMLET_TESTS "Build the unit tests" ON)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Werror;-Wshadow;-Wvla>"
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
  # It warns of each `omp simd` loop that it leaves scalar, as it must under the sanitizers. Those are still right.
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wno-pass-failed>)
endif()
add_compile_definitions(_GNU_SOURCE)
include_directories(${PROJECT_SOURCE_DIR})
if(GIMLET_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

# One library for each top-level folder, of every C file below it but those in EXCEPT.
function(gimlet_library folder)
  cmake_parse_arguments(ARG "" "EXCEPT" "LINK" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  if(ARG_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${ARG_EXCEPT})
  endif()
  add_library(gimlet_${folder} STATIC ${sources})
  target_link_libraries(gimlet_${folder} PUBLIC ${ARG_LINK})
endfunction()

gimlet_library(core EXCEPT "/cpu[^/]*\\.c$|/cpu/kernels/|/core/parallel/mpi/" LINK OpenMP::OpenMP_C PkgConfig::JANSSON
               PkgConfig::XXHASH PkgConfig::UTF8PROC PkgConfig::ISAL Threads::Threads ${CMAKE_DL_LIBS} m)
gimlet_library(models LINK gimlet_core)
gimlet_library(data LINK gimlet_core hdf5 ZLIB::ZLIB PkgConfig::UTF8PROC PkgConfig::PNG PkgConfig::JPEG)
gimlet_library(checkpoints LINK gimlet_core hdf5)
gimlet_library(bindings EXCEPT "/cli/main\\.c$" LINK gimlet_models gimlet_data gimlet_checkpoints PkgConfig::LUA
               PkgConfig::YAML)
include(cmake/cuda.cmake)
include(cmake/mpi.cmake)
include(cmake/sentencepiece.cmake)
include(cmake/cpu_kernels.cmake)
include(cmake/embed.cmake)
gimlet_embed_compiled(language bindings/lua/evaluate.c bindings/lua/language/*.lua bindings/gin/*.lua
                      bindings/params/*.lua)
gimlet_embed(page bindings/report/page.c bindings/report/page/*.html bindings/report/page/*.css
             bindings/report/page/*.js)
gimlet_embed(requests bindings/script/script.c bindings/script/requests.lua)
gimlet_embed(completion bindings/cli/editors/completion.c bindings/cli/editors/*sh)
gimlet_embed(annotations bindings/cli/editors/annotations.c bindings/cli/editors/language.meta)

set_property(SOURCE core/base/version.c PROPERTY COMPILE_DEFINITIONS GM_VERSION="${PROJECT_VERSION}")

add_executable(gimlet bindings/cli/main.c)
target_link_libraries(gimlet PRIVATE gimlet_bindings)
gimlet_loads_mpi(gimlet)
foreach(module gimlet-cuda gimlet-mpi gimlet-sentencepiece)
  if(TARGET ${module})
    add_dependencies(gimlet ${module})
  endif()
endforeach()

include(cmake/install.cmake)

if(GIMLET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  gimlet_loads_mpi(test_transport)
  gimlet_loads_mpi(recode)
endif()
