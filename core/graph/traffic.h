#pragma once

#include "core/graph/plan.h"

/* The bytes that a run of the plan reads and writes, if each call touches each of its operands once, and of a table
 * only a row for each id. Scratch memory does not count. */
double gm_moved_bytes(const gm_plan *plan);
