# Every op's cpu*.c, and the kernels that they share, are compiled once for each instruction set. The device picks one
# when it opens, so one binary runs on any processor.
file(GLOB kernel_sources CONFIGURE_DEPENDS core/ops/*/cpu*.c core/backends/cpu/kernels/*.c)

function(gimlet_cpu_kernels isa lanes)
  add_library(gimlet_kernels_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(gimlet_kernels_${isa} PRIVATE GM_ISA=${isa} GM_LANES=${lanes})
  # These let loops vectorise. Unlike -ffast-math they keep NaNs and infinities, which show that a run has diverged.
  target_compile_options(gimlet_kernels_${isa} PRIVATE
    $<$<CONFIG:Release>:-O3> -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=fast ${ARGN})
  target_sources(gimlet_core PRIVATE $<TARGET_OBJECTS:gimlet_kernels_${isa}>)
endfunction()

gimlet_cpu_kernels(portable 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  gimlet_cpu_kernels(avx2 8 -mavx2 -mfma)
  gimlet_cpu_kernels(avx512 16 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mprefer-vector-width=512)
endif()
