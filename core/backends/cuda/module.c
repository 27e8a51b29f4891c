#include "core/backends/cuda/module.h"

#include <dlfcn.h>

#include "core/base/version.h"

/* Neither library is ever closed: the driver keeps threads and exit handlers. */
gm_status gm_cuda_open(const gm_world *world, gm_device **device, gm_error *err) {
    if (!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL)) return gm_fail(err, GM_E_DEVICE, "no NVIDIA driver was found");
    void *module = dlopen("libgimlet-cuda.so", RTLD_NOW | RTLD_LOCAL);
    gm_cuda_entry *entry = module ? (gm_cuda_entry *)dlsym(module, "gm_cuda_module_open") : NULL;
    if (!entry)
        return gm_fail(err, GM_E_DEVICE,
                       "the CUDA module cannot be loaded (%s); it is built only where nvcc is found, and needs cuBLAS",
                       dlerror());
    return entry(gm_version(), world, device, err);
}
