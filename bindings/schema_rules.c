#include "bindings/schema_rules.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "core/config/print.h"
#include "data/files/lines.h"

enum { LONGEST_NAME = 64 };

gm_status gm_check_schema_name(const char *name, gm_error *err) {
    if (!name) return gm_fail(err, GM_E_CONFIG, "it needs a name");
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (name[size] || size > LONGEST_NAME || *name < 'a')
        return gm_fail(err, GM_E_CONFIG, "the name '%s' must be a word in lower case, of at most %d characters", name,
                       LONGEST_NAME);
    return gm_is_lua_name(name) ? GM_OK : gm_fail(err, GM_E_CONFIG, "the name '%s' is a keyword of Lua", name);
}

gm_status gm_check_schema_doc(const char *doc, gm_error *err) {
    size_t size = 0;
    while (doc && !iscntrl((unsigned char)doc[size])) size++;
    bool is_line = size > 0 && !doc[size] && gm_check_utf8((gm_span){doc, size}, err) == GM_OK;
    return is_line ? GM_OK : gm_fail(err, GM_E_CONFIG, "its doc must be one line of help, in UTF-8");
}

gm_status gm_check_schema_range(const char *range, gm_error *err) {
    double low, high;
    char left[2], right[2];
    int end = 0;
    if (!range || sscanf(range, "%1[[(]%lf,%lf%1[])]%n", left, &low, &high, right, &end) != 4 || range[end])
        return gm_fail(err, GM_E_CONFIG, "the range%s must be an interval such as \"[0, 1)\" or \"(0, inf)\"",
                       range ? gm_format(" \"%s\"", range).text : "");
    bool holds_any = low < high || (low == high && *left == '[' && *right == ']');
    return holds_any ? GM_OK : gm_fail(err, GM_E_CONFIG, "the range %s holds no number", range);
}
