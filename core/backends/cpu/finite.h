/* Looking for infinities and NaNs in more floats than the cache holds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool gm_are_finite(const float *values, size_t count);
/* The same, while it copies them. If one is not, the copy may be incomplete. */
bool gm_copy_finite(float *to, const float *from, size_t count);
