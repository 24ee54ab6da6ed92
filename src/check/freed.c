/* Accesses to memory that the program has freed. Those to a small allocation don't fault, since its
 * page stays mapped for its neighbours. */
#include "check/checks.h"

/* Null also for an access that only overran another array into freed memory. */
static const struct region *freed_region(struct inquiry *inquiry, struct moment moment) {
    struct access access = history_access(inquiry->history, moment);
    const struct regions *regions = inquiry->evidence->objects.regions;
    const struct region *freed =
        access.space == SPACE_GLOBAL ? regions_find_freed(regions, access.address) : NULL;
    if (!freed || regions_find(regions, access.address))
        return NULL;
    struct location location = inquiry_locate(inquiry, moment);
    bool is_overrun =
        location.is_outside && inquiry->trace->tensors.items[location.tensor].base != freed->start;
    return is_overrun ? NULL : freed;
}

bool blame_free(struct inquiry *inquiry, struct finding *finding, struct moment access) {
    const struct region *freed = freed_region(inquiry, access);
    if (!freed)
        return false;
    finding->message =
        pool_format(inquiry->trace->pool,
                    "%s; its allocation, of %" PRIu64 " bytes, was freed before the launch",
                    finding->message, freed->end - freed->start);
    finding_insert_place(inquiry->trace, finding, 0,
                         (struct place){inquiry->host_site(inquiry->trace, freed->call), "free"});
    return true;
}

/* The argument that an access went through, or else where it landed. */
static const char *target_text(struct inquiry *inquiry, struct moment access) {
    const struct objects *objects = &inquiry->evidence->objects;
    uint32_t argument = inquiry_argument(inquiry, access);
    return argument != NONE ? pool_format(inquiry->trace->pool, "through %s",
                                          objects_argument_name(objects, argument))
                            : inquiry_access_text(inquiry, access);
}

static void report(struct inquiry *inquiry, struct moment access) {
    bool reads = ptx_effect(history_instruction(inquiry->history, access)) == EFFECT_LOAD;
    struct finding *finding = inquiry_report(
        inquiry, "use-after-free", WEIGHT_BOUNDS, inquiry_element(inquiry, access),
        pool_format(inquiry->trace->pool, "%s %s %s", inquiry_thread_text(inquiry, access),
                    reads ? "reads" : "writes", target_text(inquiry, access)));
    inquiry_place(inquiry, finding, access, reads ? "read" : "write");
    finding_add_place(inquiry->trace, finding, inquiry->call_site, "launch");
    blame_free(inquiry, finding, access);
}

void check_freed(struct inquiry *inquiry) {
    const struct history *history = inquiry->history;
    const struct regions *regions = inquiry->evidence->objects.regions;
    bool is_reported[REGIONS_FREED] = {0};
    for (uint32_t record = 0; regions->freed_count && record < inquiry->record_end; record++) {
        EACH(site, history_segment(history, record)->accesses) {
            uint32_t lanes = history->kernel->code.items[*site].space == SPACE_SHARED
                                 ? 0
                                 : history_executed(history, record, *site);
            struct moment access = {record, *site, lanes ? (uint32_t)__builtin_ctz(lanes) : 0};
            const struct region *freed = lanes ? freed_region(inquiry, access) : NULL;
            if (freed && !is_reported[freed - regions->freed]) {
                is_reported[freed - regions->freed] = true;
                report(inquiry, access);
            }
        }
    }
}
