/* Which lane a shuffle reads, for the executor that runs one and the slicer that follows one. */
#ifndef PTX_SHUFFLE_H
#define PTX_SHUFFLE_H

#include "ptx/ptx.h"

/* `selector` and `bounds` are the instruction's second and third sources. A lane that would read
 * outside its group reads itself. */
static inline uint32_t shuffle_source(const struct ptx_instruction *shuffle, uint32_t lane,
                                      uint32_t selector, uint32_t bounds, bool *in_range) {
    int group = (int)(bounds >> 8 & 31), step = (int)(selector & 31), self = (int)lane;
    int limit = (self & group) | ((int)(bounds & 31) & ~group);
    int source = ptx_has(shuffle, MOD_UP)     ? self - step
                 : ptx_has(shuffle, MOD_DOWN) ? self + step
                 : ptx_has(shuffle, MOD_BFLY) ? self ^ step
                                              : (self & group) | (step & ~group);
    *in_range = ptx_has(shuffle, MOD_UP) ? source >= limit : source <= limit;
    return *in_range ? (uint32_t)source : lane;
}

#endif
