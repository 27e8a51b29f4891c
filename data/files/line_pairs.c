#include "data/files/line_pairs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "data/files/lines.h"

typedef struct {
    gm_lines lines;
    gm_text line;
    bool ended;
} line_file;

bool gm_is_blank_line(gm_span line) {
    for (size_t i = 0; i < line.size; i++)
        if (line.bytes[i] != ' ' && line.bytes[i] != '\t') return false;
    return true;
}

static const char *name_of(const line_file *file) { return gm_reader_facts(file->lines.reader)->name; }

/* A file that is one line with several CRs in it was meant to be many. */
static gm_status refuse_returns(const line_file *file, gm_error *err) {
    if (file->lines.number != 1 || !file->lines.ends_with_return) return GM_OK;
    int64_t returns = 0;
    for (size_t i = 0; i < file->line.size; i++) returns += file->line.bytes[i] == '\r';
    gm_span ahead;
    GM_TRY(gm_reader_peek(file->lines.reader, 1, &ahead, err));
    if (returns < 2 || ahead.size > 0) return GM_OK;
    return gm_fail(err, GM_E_DATA,
                   "%s, line 1: only LF ends a line, but this file has CR alone; save it with LF or CRLF",
                   name_of(file));
}

static gm_status next_line(line_file *file, gm_span *line, gm_error *err) {
    GM_TRY(gm_lines_next_whole(&file->lines, &file->line, err));
    file->ended = file->line.size == 0;
    *line = (gm_span){gm_text_get(&file->line), file->line.size - !file->ended};
    return refuse_returns(file, err);
}

static gm_status split_at_tab(const line_file *file, gm_span lines[GM_SIDES], gm_error *err) {
    gm_span rest = lines[GM_SOURCE];
    int64_t tabs = 0;
    for (size_t i = 0; i < rest.size; i++) tabs += rest.bytes[i] == '\t';
    if (tabs != 1)
        return gm_fail(err, GM_E_DATA,
                       "%s, line %" PRId64 ": expected a source, one tab and a target, but it has %s tabs",
                       name_of(file), file->lines.number, tabs ? gm_show_count(tabs).text : "no");
    lines[GM_SOURCE] = gm_span_take(&rest, (size_t)((const char *)memchr(rest.bytes, '\t', rest.size) - rest.bytes));
    lines[GM_TARGET] = (gm_span){rest.bytes + 1, rest.size - 1};
    return GM_OK;
}

/* `line` is the first that has no partner. */
static gm_status refuse_unequal(line_file *longer, gm_span line, const line_file *shorter, gm_error *err) {
    bool blank = true;
    while (!longer->ended) {
        blank &= gm_is_blank_line(line);
        GM_TRY(next_line(longer, &line, err));
    }
    return gm_fail(err, GM_E_DATA, "%s, line %" PRId64 ": it has no partner, as this file has %s lines and %s has %s%s",
                   name_of(longer), shorter->lines.number + 1, gm_show_count(longer->lines.number).text,
                   name_of(shorter), gm_show_count(shorter->lines.number).text,
                   blank ? "; the extra ones are blank" : "");
}

static gm_status take_all(line_file files[GM_SIDES], gm_pair_taker *take, void *context, gm_error *err) {
    line_file *source = &files[GM_SOURCE], *target = files[GM_TARGET].lines.reader ? &files[GM_TARGET] : source;
    for (bool any = false;;) {
        gm_span lines[GM_SIDES] = {{0}};
        GM_TRY(next_line(source, &lines[GM_SOURCE], err));
        if (target != source) GM_TRY(next_line(target, &lines[GM_TARGET], err));
        if (source->ended && !target->ended) return refuse_unequal(target, lines[GM_TARGET], source, err);
        if (target->ended && !source->ended) return refuse_unequal(source, lines[GM_SOURCE], target, err);
        if (source->ended) return any ? GM_OK : gm_fail(err, GM_E_DATA, "%s is empty", name_of(source));
        gm_span line = lines[GM_SOURCE];
        if (target == source && gm_is_blank_line(line) && !memchr(line.bytes, '\t', line.size)) continue;
        if (target == source) GM_TRY(split_at_tab(source, lines, err));
        GM_TRY(take(context, lines, source->lines.number, err));
        any = true;
    }
}

gm_status gm_read_pairs(const gm_pair_files *files, gm_pair_taker *take, void *context, gm_error *err) {
    line_file *opened = calloc(GM_SIDES, sizeof *opened);
    if (!opened) return gm_out_of_memory(err);
    gm_status status = GM_OK;
    for (int side = 0; status == GM_OK && side < GM_SIDES && files->paths[side]; side++) {
        opened[side].lines.only_lf = true;
        opened[side].lines.any_bytes =
            files->any_bytes[side] && (files->paths[GM_TARGET] || files->any_bytes[GM_TARGET]);
        status = gm_reader_open(files->paths[side], &opened[side].lines.reader, err);
    }
    if (status == GM_OK) status = take_all(opened, take, context, err);
    for (int side = 0; side < GM_SIDES; side++) {
        gm_reader_close(opened[side].lines.reader);
        gm_text_free(&opened[side].line);
    }
    free(opened);
    return status;
}
