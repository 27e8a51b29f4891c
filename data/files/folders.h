#pragma once

#include "core/config/component.h"

/* The paths of all that a folder holds, in the order of their bytes. */
gm_status gm_list_folder(gm_pool *pool, const char *folder, gm_strings *paths, gm_error *err);
