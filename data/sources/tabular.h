#pragma once

#include "data/tables/rows.h"

/* What a pipeline says of its files. All zero unless its source is `tabular`. */
gm_table_dialect gm_dialect_of(gm_objects pipeline);
