/* The shape of a launch. Blocks and threads are numbered with x fastest. */
#ifndef PTX_LAUNCH_H
#define PTX_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>

struct launch_shape {
    uint32_t grid[3], block[3];
    uint32_t shared_bytes; /* dynamic */
    bool is_cooperative;
};

/* A texture object over linear memory, whose texels are read as they are stored. */
struct texture {
    uint64_t handle, base, size;
    uint32_t channels, channel_size;
    bool is_signed;
};

static inline uint64_t launch_volume(const uint32_t extents[3]) {
    return (uint64_t)extents[0] * extents[1] * extents[2];
}

static inline uint32_t launch_coordinate(const uint32_t extents[3], uint64_t number, int axis) {
    for (int i = 0; i < axis; i++)
        number /= extents[i] ? extents[i] : 1;
    return extents[axis] ? (uint32_t)(number % extents[axis]) : 0;
}

/* Whether a name is %tid.x, %ctaid.y, %ntid.z or their like. */
bool launch_has_special(const char *name);
/* What a thread reads from one of those; false for any other name. */
bool launch_special(const struct launch_shape *shape, const char *name, uint64_t block,
                    uint32_t thread, uint64_t *value);

#endif
