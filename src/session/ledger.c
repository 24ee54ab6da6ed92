/* What the program has allocated and written, from its calls and its launches. */
#include "session/state.h"

struct change {
    uint64_t address, source, size;
    enum region_kind kind;
    bool is_exact;
};

static bool allocate(void *context, struct failure *failure) {
    const struct change *change = context;
    (void)failure;
    regions_add(&session.regions,
                (struct region){.start = change->address,
                                .end = change->address + change->size,
                                .kind = change->kind,
                                .call = calls_capture(&session.calls, &session.journal, false)});
    session.all_are_unknown = false;
    return true;
}

void session_allocated(uint64_t address, uint64_t size, enum region_kind kind) {
    session_guard(allocate, &(struct change){.address = address, .size = size, .kind = kind});
}

static bool release(void *context, struct failure *failure) {
    const struct change *change = context;
    (void)failure;
    regions_free(&session.regions, change->address,
                 calls_capture(&session.calls, &session.journal, false));
    return true;
}

void session_freed(uint64_t address) {
    session_guard(release, &(struct change){.address = address});
}

void session_freed_all(void) {
    regions_remove(&session.regions, 0, UINT64_MAX);
}

/* Pieces that touch are one region, since a tensor may lie across them. */
static bool map_piece(void *context, struct failure *failure) {
    const struct change *change = context;
    uint64_t start = change->address, end = start + change->size;
    const struct region *below = regions_find(&session.regions, start - 1),
                        *above = regions_find(&session.regions, end);
    struct region whole = {.start = below && below->kind == REGION_FOUND ? below->start : start,
                           .end = above && above->kind == REGION_FOUND ? above->end : end,
                           .kind = REGION_FOUND};
    (void)failure;
    regions_remove(&session.regions, whole.start, whole.end - whole.start);
    if (change->is_exact) {
        regions_add(&session.regions, whole);
    } else {
        regions_add(&session.regions,
                    (struct region){.start = whole.start, .end = start, .kind = REGION_FOUND});
        regions_add(&session.regions,
                    (struct region){.start = end, .end = whole.end, .kind = REGION_FOUND});
    }
    return true;
}

void session_mapped(uint64_t address, uint64_t size, bool is_mapped) {
    session_guard(map_piece,
                  &(struct change){.address = address, .size = size, .is_exact = is_mapped});
}

const struct region *session_region(uint64_t address) {
    return regions_find(&session.regions, address);
}

static bool note_write(void *context, struct failure *failure) {
    const struct change *change = context;
    struct region *region = regions_find(&session.regions, change->address);
    const struct region *source = regions_find(&session.regions, change->source);
    const struct call_site *call =
        calls_capture(&session.calls, &session.journal, session.options.follow);
    (void)failure;
    regions_note_write(&session.regions, change->address, change->size, call);
    bool is_whole = change->is_exact && change->address == region->start &&
                    change->address + change->size >= region->end;
    region->writer = source && source->writer != NONE ? source->writer
                     : is_whole                       ? NONE
                                                      : region->writer;
    source = source && source->kind != REGION_HOST ? source : NULL;
    struct write_entry entry = {region->number,
                                source ? source->number : NONE,
                                change->address - region->start,
                                source ? change->source - source->start : 0,
                                change->size,
                                call ? call->number : NONE,
                                !change->source,
                                change->is_exact};
    if (session.options.follow)
        journal_add(&session.journal, ENTRY_WRITE, session.launch_count, 0, sizeof entry, &entry);
    return true;
}

void session_wrote(uint64_t to, uint64_t from, uint64_t size, bool is_exact) {
    if (regions_find(&session.regions, to))
        session_guard(
            note_write,
            &(struct change){.address = to, .source = from, .size = size, .is_exact = is_exact});
}

static bool add_texture(void *context, struct failure *failure) {
    (void)failure;
    PUSH(&session.pool, session.textures, *(struct texture *)context);
    return true;
}

void session_texture_made(struct texture texture) {
    session_guard(add_texture, &texture);
}

void session_lost_track(void) {
    if (!session.all_are_unknown)
        EACH(region, session.regions.live)
            region->is_unknown = true;
    session.all_are_unknown = true;
}

void ledger_note_launch(const struct launch *launch, const struct known_kernel *kernel) {
    bool is_opaque = !kernel->facts || kernel->stores_anywhere;
    if (is_opaque)
        session_lost_track();
    if (session.options.follow &&
        (!launch->arguments || (kernel->facts && kernel->stores_anywhere)))
        journal_add(&session.journal, ENTRY_REACHES, launch->number, NONE, 0, NULL);
    for (uint64_t offset = 0; offset + 8 <= launch->argument_size; offset += 8) {
        bool stores = is_opaque || (offset < kernel->facts->kernel->argument_size &&
                                    kernel->stores_through[offset]);
        struct region *region =
            stores ? regions_find_pointer(&session.regions, launch_word(launch, offset)) : NULL;
        if (!region)
            continue;
        region->is_unknown = true;
        region->writer = launch->number;
        if (session.options.follow && region->number != NONE)
            journal_add(&session.journal, ENTRY_REACHES, launch->number, region->number, 0, NULL);
    }
}

uint64_t ledger_address(const struct errand_value *value) {
    uint64_t offset = (uint64_t)(value->tensor.allocation_offset + value->offset);
    EACH(region, session.regions.live)
        if (region->number == value->tensor.allocation &&
            offset + type_size(value->tensor.type) <= region->end - region->start)
            return region->start + offset;
    return 0;
}
