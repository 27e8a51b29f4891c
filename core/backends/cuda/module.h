/* The CUDA back end is a module of its own, as loading cuBLAS takes a tenth of a second and 200 MB. */
#pragma once

#include "core/graph/device.h"

/* Opens the first visible GPU. On failure, `err` says why there is no usable one. */
gm_status gm_cuda_open(gm_device **device, gm_error *err);
/* Opens the GPU for that rank, among those of its host. */
gm_status gm_cuda_open_for(int local_rank, gm_device **device, gm_error *err);

/* The module's one export. It refuses a gimlet of another version, whose structs may differ. */
typedef gm_status gm_cuda_entry(const char *version, int local_rank, gm_device **device, gm_error *err);
