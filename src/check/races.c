/* Conflicting accesses that no synchronisation orders.
 *
 * Each access is compared with the stores to its bytes that are just before and after it in the
 * log. If those are ordered, and the stores are ordered among themselves, all of them are. So a
 * race is found even in a run where it did no harm.
 *
 * A race with a block that wasn't recorded is not seen. Where accesses may have been meant to meet,
 * as in a lock or a flag, the search errs toward silence. */
#include "check/races.h"

enum {
    CELL_BYTES = 4,     /* stores are indexed by cells of this size */
    MAX_NEIGHBOURS = 8, /* stores that an access is compared with, in each direction */
    MAX_RACES = 16,     /* that are reported */
};

/* Which way to look from an access, in the log's order. */
enum direction { EARLIER = -1, LATER = 1 };

struct race_search {
    struct checker *checker;
    const struct history *history;
    struct stores *stores;
    uint32_t *stores_passed; /* for each cell: how many of its stores the search has gone by */
    bool *is_value_asked;    /* for each site: whether a watch of its store has been asked for */
    bool *is_register_read;  /* for each register: whether it is ever read; null until needed */
    struct map race_indices; /* by the two lines */
    struct map unused_loads; /* by a logged warp and a site: what load_is_unused said */
    race_list races;
};

/* Whether two volatile accesses may be to a flag, and not to the data that a flag guards. As in a
 * struct race, `access` is the load if either is one. */
static bool volatile_pair_is_deliberate(const struct history *history, struct instance access,
                                        struct instance store, enum ptx_space space) {
    if (ptx_effect(history_instruction(history, access)) != EFFECT_LOAD)
        return history->has_releases;
    if (!history->is_poll[access.site])
        return false;
    if (space == SPACE_GLOBAL || history->has_releases)
        return true;

    /* A reduction in volatile shared memory may compare what it loads too. So here a flag is one
     * between warps, whose load is where a branch lands, as at the head of a loop that spins. */
    uint32_t segment_start = history_segment(history, access.record)->first;
    return !in_one_warp(history, access, store) && history->facts->is_target[segment_start];
}

static bool *find_read_registers(const struct history *history) {
    bool *is_read = NEW(history->pool, bool, history->kernel->registers.count);

    EACH(instruction, history->kernel->code) {
        uint32_t sources[PTX_MAX_REGISTERS];
        uint32_t count = ptx_registers(instruction, "sa-", sources);
        for (uint32_t i = 0; i < count; i++)
            is_read[sources[i]] = true;
    }
    return is_read;
}

/* nvcc reads a volatile variable back after an assignment whose value could be used, as in
 * `(fence(), *flag = 1)`, even where it isn't. The source has no such read. */
static bool is_unused_volatile_load(struct race_search *search,
                                    const struct ptx_instruction *load) {
    const struct ptx_operand *result = &load->operands[0];
    if (!ptx_has(load, MOD_VOLATILE) || result->kind != OPERAND_REGISTER)
        return false;

    if (!search->is_register_read)
        search->is_register_read = find_read_registers(search->history);
    return !search->is_register_read[result->index];
}

/* Whether a load is one of the spare copies that Triton makes of the one that its author wrote. */
static bool is_spare_load(struct race_search *search, struct instance load, struct instance store) {
    const struct history *history = search->history;
    if (!history->launch->is_triton)
        return false;

    /* Triton's branches are the same for all the lanes of a warp, so those stay in step. */
    if (in_one_warp(history, load, store) && instance_precedes(load, store))
        return true;

    /* Which warps are spare follows from their numbers, so one run of a load answers for all. */
    uint32_t *is_unused = map_slot(history->pool, &search->unused_loads,
                                   history_logged_warp(history, load.record), load.site);
    if (*is_unused == NONE)
        *is_unused = load_is_unused(history, load);
    return *is_unused;
}

/* Whether a plain load is a first look, which a later atomic makes good. */
static bool load_anticipates_atomic(const struct checker *checker, struct instance load,
                                    const struct ptx_instruction *atomic) {
    if (ptx_has(atomic, MOD_CAS))
        return true;

    /* A look that only saves a needless atomicMax does no harm, unless a slice uses its value. */
    bool is_extreme = ptx_has(atomic, MOD_MIN) || ptx_has(atomic, MOD_MAX);
    return is_extreme && checker_element(checker, load) == NONE;
}

static bool may_take_lock(const struct ptx_instruction *atomic) {
    return ptx_has(atomic, MOD_CAS) || ptx_has(atomic, MOD_EXCH);
}

/* Whether the two were written to meet: a flag, a lock, or the first try of a compare-and-swap. */
static bool is_deliberate(const struct race_search *search, struct instance access,
                          struct instance store, enum ptx_space space) {
    const struct history *history = search->history;
    const struct ptx_instruction *first = history_instruction(history, access);
    const struct ptx_instruction *second = history_instruction(history, store);

    if (ptx_is_strong(first) && ptx_is_strong(second)) {
        if (!history_morally_strong(history, access, store))
            return false;
        if (ptx_has(first, MOD_VOLATILE) && ptx_has(second, MOD_VOLATILE))
            return volatile_pair_is_deliberate(history, access, store, space);

        /* A total that others are still adding to is no flag. */
        bool reads_data = ptx_effect(first) == EFFECT_LOAD && ptx_has(first, MOD_VOLATILE) &&
                          !history->is_poll[access.site];
        return !reads_data || checker_element(search->checker, access) == NONE;
    }

    if (ptx_effect(first) == EFFECT_LOAD && is_atomic(second))
        return load_anticipates_atomic(search->checker, access, second);
    if (!history->has_releases)
        return false;

    /* A lock is often released by a plain store after a fence. */
    const struct ptx_instruction *atomic = is_atomic(first) ? first : second;
    return is_atomic(atomic) && may_take_lock(atomic);
}

/* A hand-off between two blocks may pass through a third that wasn't recorded. */
static bool may_be_handed_off(const struct history *history, struct instance a, struct instance b) {
    if (!history->has_releases || in_one_block(history, a, b))
        return false;
    if (instance_precedes(a, b))
        return history_may_be_ordered(history, a, b);
    return history_may_be_ordered(history, b, a);
}

/* Two stores of the same bits are harmless. */
static bool stores_conflict(struct race_search *search, struct instance earlier,
                            struct instance later, enum ptx_space space) {
    const struct history *history = search->history;
    if (is_atomic(history_instruction(history, earlier)) ||
        is_atomic(history_instruction(history, later)))
        return true;

    /* The higher of the two addresses is a byte that both write. */
    uint64_t earlier_address = history_access(history, earlier).address;
    uint64_t later_address = history_access(history, later).address;
    uint64_t address = MAX(earlier_address, later_address);
    uint8_t byte;
    if (store_byte(history, earlier, address, &byte) &&
        store_byte(history, later, address, &byte)) {
        if (!stores_agree(history, earlier, later))
            return true;
        search->checker->has_agreeing_stores = true;
        return false;
    }

    /* A global store's value is logged only where it is watched. So one address is asked for, for
     * each site, and the next pass decides. */
    struct checker *checker = search->checker;
    if (space == SPACE_GLOBAL && !search->is_value_asked[later.site])
        PUSH(checker->trace->pool, checker->evidence->unwatched, {address, address + 1});
    search->is_value_asked[later.site] = true;
    return space != SPACE_GLOBAL;
}

/* The race between the lines of two accesses, which is added if they are its first. */
static struct race *find_race(struct race_search *search, struct instance access,
                              struct instance store) {
    struct pool *pool = search->history->pool;
    uint64_t access_line = checker_line_key(search->checker, access.site);
    uint64_t store_line = checker_line_key(search->checker, store.site);

    /* The key's lowest bit marks a load. Two stores make one race, whichever came first. */
    uint32_t *index;
    if (checker_is_load(search->checker, access))
        index = map_slot(pool, &search->race_indices, access_line * 2 + 1, store_line);
    else
        index = map_slot(pool, &search->race_indices, MIN(access_line, store_line) * 2,
                         MAX(access_line, store_line));

    if (*index == NONE) {
        *index = (uint32_t)search->races.count;
        PUSH(pool, search->races, {.access = access, .store = store, .element = NONE});
    }
    return &search->races.items[*index];
}

/* The element for which two accesses are a better example than the race has, or NONE. */
static uint32_t element_if_better_example(const struct checker *checker, const struct race *race,
                                          struct instance access, struct instance store) {
    /* A pair that touches a slice beats one that doesn't. */
    if (race->element == NONE) {
        uint32_t element = checker_element(checker, access);
        if (checker_is_load(checker, access))
            return element;
        uint32_t store_element = checker_element(checker, store);
        return MIN(element, store_element);
    }

    /* Among those, a pair in two warps beats a pair in one, since it needs the stronger remedy. */
    if (in_one_warp(checker->history, race->access, race->store) &&
        !in_one_warp(checker->history, access, store))
        return checker_element(checker, access);
    return NONE;
}

static void add_conflict(struct race_search *search, struct instance access,
                         struct instance store) {
    struct race *race = find_race(search, access, store);
    race->conflict_count++;

    uint32_t element = element_if_better_example(search->checker, race, access, store);
    if (element != NONE) {
        race->access = access;
        race->store = store;
        race->element = element;
    }
}

/* Judges an access and a store to the same bytes that nothing orders. */
static void judge_unordered(struct race_search *search, struct instance instance,
                            struct instance store, enum ptx_space space) {
    if (may_be_handed_off(search->history, instance, store))
        return;

    if (checker_is_load(search->checker, instance)) {
        if (!is_deliberate(search, instance, store, space) &&
            !is_unused_volatile_load(search, history_instruction(search->history, instance)) &&
            !is_spare_load(search, instance, store))
            add_conflict(search, instance, store);
        return;
    }

    /* A store is compared only with earlier ones, so `store` is the first of the two. */
    if (!is_deliberate(search, store, instance, space) &&
        stores_conflict(search, store, instance, space))
        add_conflict(search, store, instance);
}

/* Whether a store touches the bytes that an access has in one cell, starting at an address. */
static bool overlaps_in_cell(const struct history *history, struct instance instance,
                             uint64_t address, struct instance store) {
    unsigned access_size = ptx_access_size(history_instruction(history, instance));
    uint64_t end = address + MIN(access_size, CELL_BYTES);

    uint64_t store_start = history_access(history, store).address;
    uint64_t store_end = store_start + ptx_access_size(history_instruction(history, store));
    return store_start < end && address < store_end;
}

/* Compares an access with the nearest store that another thread made to the same bytes. */
static void compare_with_nearest(struct race_search *search, struct instance instance,
                                 struct access access, uint32_t cell, enum direction direction) {
    const struct history *history = search->history;
    const struct stores *stores = search->stores;
    bool stores_fill_cells = stores->smallest >= CELL_BYTES;

    int64_t start = stores->starts[cell];
    int64_t end = stores->starts[cell + 1];
    int64_t at = start + search->stores_passed[cell];
    if (direction == EARLIER)
        at--;

    for (int tries = 0; tries < MAX_NEIGHBOURS; tries++, at += direction) {
        if (at < start || at >= end)
            return;
        struct instance store = stores->instances[at];
        const struct ptx_instruction *instruction = history_instruction(history, store);

        /* A thread's own stores are in order with it, unless the first of the two is asynchronous.
         */
        struct instance first = direction == EARLIER ? store : instance;
        if (history_same_thread(history, store, instance) &&
            !history_instruction(history, first)->is_async)
            continue;

        bool is_ordered = direction == EARLIER ? history_ordered(history, store, instance)
                                               : history_ordered(history, instance, store);
        if (is_ordered) {
            /* This store answers for those beyond it, unless it may cover only part of the cell, or
             * is an atomic, which needn't be ordered with the others. */
            if (ptx_access_size(instruction) >= CELL_BYTES && !is_atomic(instruction))
                return;
        } else if (stores_fill_cells ||
                   overlaps_in_cell(history, instance, access.address, store)) {
            judge_unordered(search, instance, store, access.space);
            return;
        }
    }
}

/* Whether the search, which takes the lanes of an instruction in order, meets a store first. */
static bool is_met_before(struct instance store, struct instance access) {
    if (store.record == access.record && store.site == access.site)
        return store.lane < access.lane;
    return instance_precedes(store, access);
}

/* Moves a cell's count of passed stores up to an access. The search only goes forward. */
static void pass_stores_before(struct race_search *search, uint32_t cell, struct instance access) {
    const struct stores *stores = search->stores;
    uint32_t start = stores->starts[cell];
    uint32_t end = stores->starts[cell + 1];

    uint32_t at = start + search->stores_passed[cell];
    while (at < end && is_met_before(stores->instances[at], access))
        at++;
    search->stores_passed[cell] = at - start;
}

static void check_access(struct race_search *search, struct instance instance) {
    struct stores *stores = search->stores;
    const struct ptx_instruction *instruction = history_instruction(search->history, instance);
    struct access access = history_access(search->history, instance);

    if (access.space == SPACE_LOCAL)
        return;
    /* An address below the start wraps round, so one comparison tests both ends. */
    if (access.space == SPACE_GLOBAL &&
        access.address - stores->global_start >= stores->global_span)
        return;

    bool is_load = ptx_effect(instruction) == EFFECT_LOAD;
    unsigned size = ptx_access_size(instruction);
    for (unsigned done = 0; done < size; done += CELL_BYTES, access.address += CELL_BYTES) {
        uint32_t cell = cells_find(&stores->cells, search->history, instance, access, false);
        if (cell == NONE)
            continue;

        /* A store needn't look ahead, since the later store will look back. */
        pass_stores_before(search, cell, instance);
        compare_with_nearest(search, instance, access, cell, EARLIER);
        if (is_load)
            compare_with_nearest(search, instance, access, cell, LATER);
    }
}

/* Whether a warp's global loads all lie to one side of every global store. */
static bool reads_only_inputs(const struct race_search *search, uint32_t record, uint32_t site) {
    const struct stores *stores = search->stores;
    struct pass_range stored = {stores->global_start, stores->global_start + stores->global_span};
    return search->history->kernel->code.items[site].space == SPACE_GLOBAL &&
           !history_may_start_in(search->history, record, site, stored);
}

/* Local memory is a thread's own, and no thread writes constants or parameters. */
static bool threads_may_share(enum ptx_space space) {
    return space == SPACE_GENERIC || space == SPACE_GLOBAL || space == SPACE_SHARED;
}

static void check_record(struct race_search *search, uint32_t record) {
    const struct history *history = search->history;

    EACH(site, *checker_new_accesses(search->checker, record)) {
        if (!threads_may_share(history->kernel->code.items[*site].space) ||

            reads_only_inputs(search, record, *site))
            continue;

        uint32_t lanes = history_executed(history, record, *site);
        EACH_LANE(lane, lanes)
            check_access(search, (struct instance){.record = record, .site = *site, .lane = lane});
    }
}

/* Keeps MAX_RACES of the races, and first those that touch a slice. */
static void keep_first_races(struct race_search *search) {
    struct pool *pool = search->history->pool;
    race_list kept = {0};

    EACH(race, search->races)
        if (race->element != NONE)
            PUSH(pool, kept, *race);
    EACH(race, search->races)
        if (race->element == NONE)
            PUSH(pool, kept, *race);

    search->checker->unreported_races = (uint32_t)kept.count - MAX_RACES;
    kept.count = MAX_RACES;
    search->races = kept;
}

void check_races(struct checker *checker) {
    const struct history *history = checker->history;
    struct stores *stores = &checker->evidence->stores;
    struct race_search search = {
        .checker = checker,
        .history = history,
        .stores = stores,
        .stores_passed = NEW(history->pool, uint32_t, stores->cells.count),
        .is_value_asked = NEW(history->pool, bool, history->kernel->code.count),
    };

    for (uint32_t record = 0; record < checker->record_end; record++)
        check_record(&search, record);

    if (search.races.count > MAX_RACES)
        keep_first_races(&search);
    races_report(checker, &search.races);
}
