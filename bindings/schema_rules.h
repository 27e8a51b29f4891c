/* What the schema of a user's component must be like, whether Lua or a plug-in defines it. Each takes NULL too. */
#pragma once

#include "core/base/error.h"

/* Of a component or a parameter. */
gm_status gm_check_schema_name(const char *name, gm_error *err);
gm_status gm_check_schema_doc(const char *doc, gm_error *err);
gm_status gm_check_schema_range(const char *range, gm_error *err);
