#include "core/graph/layout.h"

#include <stdarg.h>
#include <stdio.h>

void gm_label_axes(gm_layout *layout, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(layout->axes, sizeof layout->axes, format, args);
    va_end(args);
}
