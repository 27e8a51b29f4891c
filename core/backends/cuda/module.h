/* The CUDA back end is a module of its own, as loading cuBLAS takes a tenth of a second and 200 MB. */
#pragma once

#include "core/graph/device.h"

/* Opens this rank's GPU; without a world, the first visible one. On failure, `err` says why there is no usable one. */
gm_status gm_cuda_open(const gm_world *world, gm_device **device, gm_error *err);

/* The module's one export. It refuses a gimlet of another version, whose structs may differ. */
typedef gm_status gm_cuda_entry(const char *version, const gm_world *world, gm_device **device, gm_error *err);
