/* A trace's file, begun before the trace is whole.
 *
 * Nearly all of a file is its slices, and those are known once their launch has been analysed. But
 * the trace needs the rest of the program's run, and its exit status. So a thread writes the slices
 * meanwhile. It writes to memory, since no file may appear while the program runs. A draft only
 * saves time: one that fails or proves wrong is done without. */
#ifndef STORE_DRAFT_H
#define STORE_DRAFT_H

#include "model/trace.h"

struct draft;

/* The trace's events, edges and saved launches must stay as they are until draft_free. Null if
 * there is no room for a draft. */
struct draft *draft_start(const struct trace *trace);
/* Does what store_save does, if the finished trace has just the slices that were drafted. False,
 * with no file left, if it hasn't or if anything fails. It may be called once. */
bool draft_save(struct draft *draft, const char *path, const struct trace *finished);
/* These two take a null draft too. The first waits for its thread. */
void draft_await(struct draft *draft);
void draft_free(struct draft *draft);

#endif
