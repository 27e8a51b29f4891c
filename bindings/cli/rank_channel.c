#include "bindings/cli/rank_channel.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"

static void put_word(gm_text *packed, const char *word) { gm_text_append(packed, word, strlen(word) + 1); }

static void put_number(gm_text *packed, int64_t number) { put_word(packed, gm_format("%" PRId64, number).text); }

static void put_list(gm_text *packed, gm_strings list) {
    put_number(packed, (int64_t)list.count);
    for (size_t i = 0; i < list.count; i++) put_word(packed, list.items[i]);
}

void gm_pack_request(gm_text *packed, const gm_run_request *request) {
    json_t *sources = gm_experiment_sources(request->experiment);
    gm_json_write(packed, sources, GM_JSON_LINE);
    json_decref(sources);
    put_word(packed, "");
    put_list(packed, request->files);
    put_list(packed, request->overrides);
    put_list(packed, request->command);
    put_word(packed, request->folder ? request->folder : "");
    put_number(packed, request->stop_at);
    put_number(packed, request->measures_at_stop);
    put_number(packed, request->allow_changes);
    put_number(packed, request->observer.notice != NULL);
}

typedef struct {
    const char *next, *end;
    bool failed;
} reader;

static const char *get_word(reader *r) {
    const char *word = r->next, *nul = memchr(word, '\0', (size_t)(r->end - word));
    r->failed |= !nul;
    if (nul) r->next = nul + 1;
    return nul ? word : "";
}

static int64_t get_number(reader *r) { return strtoll(get_word(r), NULL, 10); }

static gm_strings get_list(reader *r, gm_pool *pool) {
    size_t count = (size_t)get_number(r);
    const char **items = count <= (size_t)(r->end - r->next) ? GM_NEW(pool, const char *, count + 1) : NULL;
    r->failed |= !items;
    for (size_t i = 0; items && i < count; i++) items[i] = get_word(r);
    return (gm_strings){items, items ? count : 0};
}

gm_status gm_unpack_request(gm_pool *pool, const char *packed, size_t size, gm_run_request *request, json_t **sources,
                            bool *observed, gm_error *err) {
    reader r = {packed, packed + size, false};
    *sources = json_loads(get_word(&r), JSON_ALLOW_NUL, NULL);
    *request = (gm_run_request){.files = get_list(&r, pool)};
    request->overrides = get_list(&r, pool);
    request->command = get_list(&r, pool);
    const char *folder = get_word(&r);
    request->folder = *folder ? folder : NULL;
    request->stop_at = get_number(&r);
    request->measures_at_stop = get_number(&r);
    request->allow_changes = get_number(&r);
    *observed = get_number(&r);
    return *sources && !r.failed ? GM_OK : gm_fail(err, GM_E_CONFIG, "this is no request from gimlet");
}
