/* Where in the host's code, and in Python's, a CUDA call was made. */
#ifndef SESSION_CALLS_H
#define SESSION_CALLS_H

#include "base/map.h"
#include "session/journal.h"

struct call_site {
    uint32_t number;
    /* A line for each frame, innermost first: "0xOFFSET path", after any "LINE path" of Python. */
    const char *frames;
};

struct calls {
    struct pool pool;
    struct map known;
    VECTOR(const struct call_site *) sites;
    double started, spent;
};

/* Walking the stack costs more than a launch does, so it is kept to a small share of the time.
 * Null when that is used up, unless the site `is_needed`. */
const struct call_site *calls_capture(struct calls *calls, struct journal *journal, bool is_needed);

#endif
