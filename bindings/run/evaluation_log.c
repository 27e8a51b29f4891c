#include "bindings/run/evaluation_log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/json.h"

/* As a kill or a full disk may leave it. */
static bool ends_within_line(int file) {
    char last;
    off_t size = lseek(file, 0, SEEK_END);
    return size > 0 && pread(file, &last, 1, size - 1) == 1 && last != '\n';
}

/* One write, so that the lines of several evaluators do not mix. */
static gm_status append_line(const char *path, const json_t *result, gm_error *err) {
    int file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return gm_fail_on("write", path, err);
    gm_text line = {0};
    if (ends_within_line(file)) gm_text_add(&line, "\n");
    gm_json_write(&line, result, GM_JSON_LINE);
    gm_status status = line.failed ? gm_out_of_memory(err) : gm_write_all(file, path, line.bytes, line.size, err);
    gm_text_free(&line);
    close(file);
    return status;
}

gm_status gm_evaluation_log_append(gm_evaluation_log *log, json_t *result, gm_error *err) {
    const char *path = gm_pool_format(&log->pool, "%s/evaluations.jsonl", log->run), *weights;
    json_int_t step;
    json_t *metrics, *seconds;
    if (!path || json_unpack(result, "{sI ss so so}", "step", &step, "weights", &weights, "seconds", &seconds, "eval",
                             &metrics) != 0)
        return gm_out_of_memory(err);
    GM_TRY(append_line(path, result, err));
    if (!log->board.path) GM_TRY(gm_tensorboard_open_beside(&log->pool, log->run, "eval", &log->board, err));
    const char *split = strcmp(weights, "averaged") == 0 ? "eval_ema" : "eval";
    GM_TRY(gm_tensorboard_add(&log->board, split, step, json_incref(metrics), err));
    return gm_tensorboard_add(&log->board, NULL, step, json_pack("{sO}", "eval_secs", seconds), err);
}

void gm_evaluation_log_close(gm_evaluation_log *log) {
    gm_tensorboard_close(&log->board);
    gm_pool_free(&log->pool);
}
