/* This process as one rank of a job that a launcher has started. */
#pragma once

#include "bindings/cli/command.h"
#include "core/parallel/agreement.h"

/* NULL unless the process has joined one. */
gm_world *gm_job_world(void);

/* Joins the other ranks, if there are any. All but rank 0 then print nothing, unless they fail alone. */
gm_status gm_join_job(gm_arguments *args, gm_error *err);
/* Whether it is for this process to report a failure: it is rank 0, or it could not reach the others. */
bool gm_speaks_for_job(void);
/* Gives the process's exit status. Only rank 0 has the command's, as a launcher ends all ranks once one has failed, and
 * rank 0 may still be printing. */
int gm_leave_job(int exit_status);

/* Makes gm_stop_signal tell of a signal that only another rank has had. */
gm_status gm_share_stop_signal(gm_error *err);
