/* What the checks share. */
#ifndef CHECK_CHECKS_H
#define CHECK_CHECKS_H

#include <inttypes.h>

#include "check/check.h"

void check_bounds(struct inquiry *inquiry);
void check_freed(struct inquiry *inquiry);
void check_races(struct inquiry *inquiry);
void check_unwritten(struct inquiry *inquiry);
void check_barriers(struct inquiry *inquiry);
void check_wraps(struct inquiry *inquiry);
void check_absences(struct inquiry *inquiry);
void check_faults(struct inquiry *inquiry);
void check_hang(struct inquiry *inquiry);
void note_tiles(struct inquiry *inquiry);

/* The element whose slice holds a moment, or NONE. */
uint32_t inquiry_element(const struct inquiry *inquiry, struct moment moment);
struct finding *inquiry_report(struct inquiry *inquiry, const char *kind, uint32_t weight,
                               uint32_t element, const char *message);
void inquiry_place(struct inquiry *inquiry, struct finding *finding, struct moment moment,
                   const char *role);
struct location inquiry_locate(struct inquiry *inquiry, struct moment access);
/* The position of an access. Its location must have a tensor. */
struct position inquiry_position(const struct inquiry *inquiry, struct moment access,
                                 struct location location);
/* "A[3,17]", or an address. */
const char *inquiry_access_text(struct inquiry *inquiry, struct moment access);
/* "thread 0,0,0 of block 1,3,0" */
const char *inquiry_thread_text(const struct inquiry *inquiry, struct moment moment);
/* "line 12" */
const char *inquiry_line_text(const struct inquiry *inquiry, struct moment moment);
struct formula inquiry_formula(struct inquiry *inquiry, struct moment access);
/* The same for two sites on one line of source. */
uint64_t inquiry_line_key(const struct inquiry *inquiry, uint32_t site);
/* Whether a site is an access like the model, from the same line, as unrolling makes them. */
bool inquiry_is_copy(const struct inquiry *inquiry, uint32_t site, uint32_t model);
/* The byte offset of the one argument that an access's pointer comes from, or NONE. */
uint32_t inquiry_argument(const struct inquiry *inquiry, struct moment access);
/* Whether an access is to shared memory in an epoch that repeats an earlier one. */
static inline bool inquiry_is_repeat(const struct inquiry *inquiry, uint32_t record,
                                     uint32_t site) {
    return inquiry->is_repeat[record] &&
           inquiry->history->kernel->code.items[site].space == SPACE_SHARED;
}
/* bounds.c: adds to a finding about an access what the launch has to do with it, if anything. */
void blame_dynamic_shared(struct inquiry *inquiry, struct finding *finding, struct moment access);
/* freed.c: likewise for a free, and says whether there was one. */
bool blame_free(struct inquiry *inquiry, struct finding *finding, struct moment access);
/* wraps.c: reports an index that wrapped, and says whether it did. */
bool report_wrap(struct inquiry *inquiry, struct moment access, struct formula formula);

#endif
