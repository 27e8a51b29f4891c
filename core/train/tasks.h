/* Data and models with several tasks. The columns of a task bear its name, as "det/input" does. */
#pragma once

#include "core/graph/graph.h"
#include "core/train/data.h"

enum { GM_MAX_TASKS = 8 };

/* A model's tasks, as one trace is to see them. A model with one job has none. */
typedef struct {
    int count;
    gm_model_task items[GM_MAX_TASKS];
    unsigned idle; /* As bits: those that have no examples in the batch, and so must count for nothing. */
} gm_tasks;

/* The rest of the column's name if it is that task's, or NULL. */
const char *gm_name_in_task(const char *column, const char *task);
/* The task's columns under their own names. Gives the index of the first, or -1. */
int gm_task_spec(const gm_data_spec *spec, const char *task, gm_data_spec *own);

/* For a `check`: of the field `name`, and of the list `tasks`, of which only the first GM_MAX_TASKS names are read. */
void gm_check_task_name(const char *name, gm_checker *checker);
void gm_check_task_list(const char *const *names, size_t count, gm_checker *checker);
