#include "ptx/launch.h"

#include <string.h>

#include "base/pool.h"
#include "base/text.h"

bool launch_special(const struct launch_shape *shape, const char *name, uint64_t block,
                    uint32_t thread, uint64_t *value) {
    static const char *const stems[] = {"%tid.", "%ctaid.", "%ntid.", "%nctaid."};
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        unsigned axis =
            text_starts_with(name, stems[i]) ? (unsigned)name[strlen(stems[i])] - 'x' : 3;
        if (axis > 2)
            continue;
        if (!shape)
            return true;
        const uint32_t *extents = i % 2 ? shape->grid : shape->block;
        *value = i % 2 ? block : thread;
        for (unsigned inner = 0; inner < axis; inner++)
            *value /= extents[inner];
        *value = i < 2 ? *value % extents[axis] : extents[axis];
        return true;
    }
    return false;
}
