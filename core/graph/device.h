/* What a back end gives the engine: memory, copies, and a way to run a list of calls. */
#pragma once

#include "core/graph/op.h"
#include "core/graph/tensor.h"
#include "core/parallel/world.h"

/* Copies and runs take effect in the order of their calls, but may return before they have. */
struct gm_device {
    const char *name;
    int threads;
    int64_t alignment;    /* Of every tensor, in bytes. */
    double program_bytes; /* An allowance for what the program and its libraries keep in this memory. */
    bool runs_ahead;      /* They do return early, so the host gains by not waiting. */
    gm_links *links;      /* The CPU's, once it is connected. */
    /* Makes the ops that exchange data work. All ranks call it together. The world and the mesh outlive the device. */
    gm_status (*connect)(gm_device *device, gm_world *world, const gm_mesh *mesh, gm_error *err);
    double (*free_bytes)(const gm_device *device);
    gm_status (*allocate)(gm_device *device, size_t bytes, void **memory, gm_error *err);
    void (*release)(gm_device *device, void *memory); /* Takes NULL. */
    /* `host` may be changed as soon as this returns. */
    gm_status (*upload)(gm_device *device, void *to, const void *host, size_t bytes, gm_error *err);
    /* `host` is written by the time that `wait` returns, and never after a call has failed. */
    gm_status (*download)(gm_device *device, void *host, const void *from, size_t bytes, gm_error *err);
    gm_status (*wait)(gm_device *device, gm_error *err);
    /* The scratch memory that a call needs. Fails if the device has no kernel for it. */
    gm_status (*scratch)(const gm_call *call, int64_t *bytes, gm_error *err);
    /* `*replay` starts as NULL. The device may keep there what makes the same calls quicker the next time. */
    gm_status (*run)(gm_device *device, const gm_call *calls, size_t count, void **replay, gm_error *err);
    /* Runs them, and waits. `moments` gets the start of each by gm_seconds, and then the end of the last. */
    gm_status (*run_timed)(gm_device *device, const gm_call *calls, size_t count, double *moments, gm_error *err);
    void (*forget)(gm_device *device, void *replay); /* Takes NULL. */
    void (*close)(gm_device *device);
};
