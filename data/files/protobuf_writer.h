/* Writing protobuf's wire format. Each function appends one field to a message. */
#pragma once

#include "data/files/span.h"

void gm_put_integer(gm_text *out, unsigned field, int64_t value);
void gm_put_double(gm_text *out, unsigned field, double value);
void gm_put_float(gm_text *out, unsigned field, float value);
void gm_put_bytes(gm_text *out, unsigned field, gm_span bytes);
/* Frees `message`. */
void gm_put_message(gm_text *out, unsigned field, gm_text message);
