/* Which launches have ended, and how.
 *
 * A kernel's crash shows only at some later call, and its hang at none. So a launch is followed on
 * its stream by a mark: a write to the host's memory. The first mark that stays unwritten names the
 * launch. A mark costs as much as a launch, so in a flood of launches one covers several; the
 * command then narrows them down by running the program again. */
#ifndef AGENT_GPU_PROGRESS_H
#define AGENT_GPU_PROGRESS_H

#include "agent/gpu/contexts.h"
#include "protocol/reports.h"

/* Takes one launch, or all those of a graph. With `needs_mark`, they don't wait for others to share
 * one. */
void progress_launched(struct launch_range launches, struct gpu_context *context, CUstream stream,
                       double now, bool needs_mark);
/* Gives their mark to the launches that have none yet. */
void progress_mark(void);
/* Takes the result of a call, which may tell of a kernel's crash. */
void progress_check(CUresult result);
/* Waits a little for the last launches, before a context or the process ends. */
void progress_wait(void);
void progress_context_ended(const struct gpu_context *context);

#endif
