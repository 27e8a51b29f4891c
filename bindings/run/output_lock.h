/* Makes this process the one writer of a file or folder, so that the temporary beside it is its own too. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "core/base/error.h"

typedef struct {
    char path[PATH_MAX];
    int file;
} gm_output_lock;

/* Locks the empty file OUTPUT.gimlet-lock. One that a killed process has left is taken over. */
gm_status gm_lock_output(const char *output, gm_output_lock *lock, gm_error *err);
/* Removes that file. Only after a success of the above. */
void gm_unlock_output(const gm_output_lock *lock);

/* Whether the path no longer leads to the open file, which has been moved, removed or replaced. */
bool gm_has_left_path(int file, const char *path);
