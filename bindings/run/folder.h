/* A run's folder, as its one writer sees it. The checkpoints are the truth; the other files are written again at
 * each start, so only the first run.json waits for the disk. */
#pragma once

#include "bindings/lua/experiment.h"

#define GM_SOURCES_FILE "sources/sources.json"

typedef struct {
    gm_pool pool;
    /* All absolute, and NULL until a folder without a name has been claimed. */
    const char *path, *checkpoints, *config, *sources, *metrics, *record_path;
    json_t *record;  /* run.json as it was found; NULL if there was none. */
    json_t *written; /* The same as this process last wrote it. */
    int log;         /* metrics.jsonl, open for appending, or -1. It carries the writer's lock. */
    const gm_listener *listener;
} gm_folder;

/* Refuses a folder that has a writer or a newer format, or that is neither empty nor a run. Changes nothing on disk.
 * `path` need not exist, and may be NULL. Call gm_folder_close after a failure too. */
gm_status gm_folder_inspect(const char *path, const gm_listener *listener, gm_folder *folder, gm_error *err);
/* For a reader: sets the paths and the record, and tells whether a process is writing the folder.
 * Call gm_folder_close after a failure too. */
gm_status gm_folder_look(const char *path, gm_folder *folder, bool *has_writer, gm_error *err);
/* Makes the folder if need be, and becomes its writer. Without a path it is runs/NAME-DATE-TIME. */
gm_status gm_folder_claim(gm_folder *folder, const char *name, gm_error *err);
/* For the writer, before it writes: fails if the folder has been moved or removed, as the path may by now be another
 * run's. If only the log has, as by an editor, it goes on with the file that bears the name. */
gm_status gm_folder_confirm(const gm_folder *folder, gm_error *err);
void gm_folder_close(gm_folder *folder);

/* Makes PARENT/NAME-DATE-TIME, with a number after it if that is taken. */
gm_status gm_make_dated_folder(gm_pool *pool, const char *parent, const char *name, const char **made, gm_error *err);

/* Writes run.json, and releases `record`. That file is what makes a folder a run, so it must be the first. */
gm_status gm_folder_write_record(gm_folder *folder, json_t *record, gm_error *err);
/* Writes config.lua and sources/, and makes checkpoints/. */
gm_status gm_folder_write_experiment(gm_folder *folder, const char *config, const json_t *sources, gm_error *err);
/* What that stored as `sources`; NULL if it is absent or unreadable. */
json_t *gm_folder_read_sources(const gm_folder *folder);
