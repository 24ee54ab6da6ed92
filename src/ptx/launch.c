#include "ptx/launch.h"

#include "base/pool.h"
#include "base/text.h"

static const char *const specials[] = {"%tid.x",   "%tid.y",    "%tid.z",    "%ctaid.x",
                                       "%ctaid.y", "%ctaid.z",  "%ntid.x",   "%ntid.y",
                                       "%ntid.z",  "%nctaid.x", "%nctaid.y", "%nctaid.z"};

static size_t find_special(const char *name) {
    size_t which = 0;
    while (which < COUNT_OF(specials) && !text_starts_with(name, specials[which]))
        which++;
    return which;
}

bool launch_has_special(const char *name) {
    return find_special(name) < COUNT_OF(specials);
}

bool launch_special(const struct launch_shape *shape, const char *name, uint64_t block,
                    uint32_t thread, uint64_t *value) {
    size_t which = find_special(name);
    int axis = (int)(which % 3);
    switch (which / 3) {
    case 0: *value = launch_coordinate(shape->block, thread, axis); return true;
    case 1: *value = launch_coordinate(shape->grid, block, axis); return true;
    case 2: *value = shape->block[axis]; return true;
    case 3: *value = shape->grid[axis]; return true;
    default: return false;
    }
}
