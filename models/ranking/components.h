#pragma once

#include "core/config/component.h"

/* Ends with NULL. */
extern const gm_component *const gm_ranking_components[];
