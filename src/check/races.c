/* Conflicting accesses that no synchronisation orders.
 *
 * Each access is compared with the stores to its bytes that are just before and after it in the
 * log. If those are ordered, and the stores are ordered among themselves, all of them are. */
#include "check/checks.h"

enum { NEIGHBOURS = 8, MOST_RACES = 16 };

struct race {
    struct moment access, store; /* the first is a load, or an earlier store */
    uint32_t element;
    uint64_t count;
};

struct racer {
    struct inquiry *inquiry;
    const struct history *history;
    struct stores *stores;
    uint32_t *passed; /* for each cell: how many of its stores are behind */
    bool *is_asked;   /* for each site: whether its value has been asked for */
    struct map known;
    VECTOR(struct race) races;
};

static bool is_atomic(const struct ptx_instruction *instruction) {
    return ptx_effect(instruction) == EFFECT_ATOMIC;
}

/* Whether the two were written to meet: a flag, a lock, or the first try of a compare-and-swap. */
static bool is_deliberate(const struct racer *racer, struct moment a, struct moment b,
                          enum ptx_space space) {
    const struct history *history = racer->history;
    const struct ptx_instruction *x = history_instruction(history, a),
                                 *y = history_instruction(history, b);
    if (ptx_is_strong(x) && ptx_is_strong(y)) /* volatile alone doesn't order the lanes of a warp */
        return !ptx_has(x, MOD_VOLATILE) || !ptx_has(y, MOD_VOLATILE) || history->has_releases ||
               (space == SPACE_GLOBAL && ptx_effect(x) == EFFECT_LOAD) ||
               (space == SPACE_SHARED &&
                history_record(history, a.record)->stream !=
                    history_record(history, b.record)->stream &&
                ptx_effect(x) == EFFECT_LOAD &&
                history->facts->is_target[history_segment(history, a.record)->first]);
    const struct ptx_instruction *atomic = is_atomic(x) ? x : is_atomic(y) ? y : NULL;
    if (atomic && ptx_effect(x) == EFFECT_LOAD)
        return ptx_has(atomic, MOD_CAS) ||
               ((ptx_has(atomic, MOD_MIN) || ptx_has(atomic, MOD_MAX)) &&
                inquiry_element(racer->inquiry, a) == NONE);
    if (atomic && history->has_releases && (ptx_has(atomic, MOD_CAS) || ptx_has(atomic, MOD_EXCH)))
        return true;
    /* A hand-off may pass through a block that wasn't recorded. */
    return history->has_releases &&
           history_slot(history, a.record) != history_slot(history, b.record) &&
           history->log->blocks.count < launch_volume(history->launch->shape.grid);
}

/* Two stores of the same bits are harmless. A global store's value is logged only if it is watched.
 */
static bool stores_differ(struct racer *racer, struct moment a, struct moment b,
                          struct access access) {
    uint8_t byte;
    if (is_atomic(history_instruction(racer->history, a)) ||
        is_atomic(history_instruction(racer->history, b)))
        return true;
    uint64_t address =
        MAX(history_access(racer->history, a).address, history_access(racer->history, b).address);
    if (store_byte(racer->history, a, address, &byte) &&
        store_byte(racer->history, b, address, &byte))
        return !stores_agree(racer->history, a, b);
    if (access.space == SPACE_GLOBAL && !racer->is_asked[b.site])
        PUSH(racer->inquiry->trace->pool, racer->inquiry->evidence->unwatched,
             {address, address + 1});
    racer->is_asked[b.site] = true;
    return access.space != SPACE_GLOBAL;
}

static bool in_one_warp(const struct racer *racer, struct moment a, struct moment b) {
    return history_record(racer->history, a.record)->stream ==
           history_record(racer->history, b.record)->stream;
}

static void note_race(struct racer *racer, struct moment access, struct moment store) {
    struct inquiry *inquiry = racer->inquiry;
    uint64_t first = inquiry_line_key(inquiry, access.site),
             second = inquiry_line_key(inquiry, store.site);
    bool reads = ptx_effect(history_instruction(racer->history, access)) == EFFECT_LOAD;
    uint32_t *known = map_slot(racer->history->pool, &racer->known,
                               (reads ? first : MIN(first, second)) * 2 + reads,
                               reads ? second : MAX(first, second));
    if (*known == NONE) {
        *known = (uint32_t)racer->races.count;
        PUSH(racer->history->pool, racer->races, {access, store, NONE, 0});
    }
    struct race *race = &racer->races.items[*known];
    uint32_t element = race->element != NONE ? NONE
                                             : MIN(inquiry_element(inquiry, access),
                                                   reads ? NONE : inquiry_element(inquiry, store));
    /* A pair in two warps is the better example, since it needs the stronger remedy. */
    if (race->element != NONE && in_one_warp(racer, race->access, race->store) &&
        !in_one_warp(racer, access, store))
        element = inquiry_element(inquiry, access);
    if (element != NONE)
        *race = (struct race){access, store, element, race->count};
    race->count++;
}

static bool overlaps(const struct history *history, struct access access, unsigned size,
                     struct moment store) {
    uint64_t address = history_access(history, store).address;
    return address < access.address + size &&
           access.address < address + ptx_access_size(history_instruction(history, store));
}

/* Compares an access with the nearest store to the same bytes, in one direction. */
static void compare_nearest(struct racer *racer, struct moment moment, struct access access,
                            uint32_t cell, int direction) {
    const struct history *history = racer->history;
    const struct ptx_instruction *instruction = history_instruction(history, moment);
    int64_t start = racer->stores->starts[cell], end = racer->stores->starts[cell + 1],
            at = start + racer->passed[cell] - (direction < 0);
    for (int tries = 0; tries < NEIGHBOURS && at >= start && at < end; tries++, at += direction) {
        struct moment store = racer->stores->moments[at];
        bool is_own = history_same_thread(history, store, moment) &&
                      !(direction < 0 && history_instruction(history, store)->is_async);
        if (!is_own && (direction < 0 ? history_ordered(history, store, moment)
                                      : history_ordered(history, moment, store))) {
            if (racer->stores->smallest >= 4 && !is_atomic(history_instruction(history, store)))
                return;
        } else if (!is_own &&
                   (racer->stores->smallest >= 4 ||
                    overlaps(history, access, MIN(ptx_access_size(instruction), 4), store))) {
            bool reads = ptx_effect(instruction) == EFFECT_LOAD;
            if (!is_deliberate(racer, reads ? moment : store, reads ? store : moment,
                               access.space) &&
                (reads || stores_differ(racer, store, moment, access)))
                note_race(racer, reads ? moment : store, reads ? store : moment);
            return;
        }
    }
}

static void catch_up(struct racer *racer, uint32_t cell, struct moment now) {
    const struct stores *stores = racer->stores;
    for (uint32_t at; (at = stores->starts[cell] + racer->passed[cell]) < stores->starts[cell + 1];
         racer->passed[cell]++) {
        struct moment store = stores->moments[at];
        if (moment_precedes(now, store) || (!moment_precedes(store, now) && store.lane >= now.lane))
            return;
    }
}

static void check_access(struct racer *racer, struct moment moment) {
    const struct ptx_instruction *instruction = history_instruction(racer->history, moment);
    struct access access = history_access(racer->history, moment);
    bool reads = ptx_effect(instruction) == EFFECT_LOAD;
    if (access.space == SPACE_LOCAL ||
        (access.space == SPACE_GLOBAL &&
         access.address - racer->stores->global_start >= racer->stores->global_span))
        return;
    for (unsigned done = 0; done < ptx_access_size(instruction); done += 4, access.address += 4) {
        uint32_t cell = cells_find(&racer->stores->cells, racer->history, moment, access, false);
        if (cell == NONE)
            continue;
        catch_up(racer, cell, moment);
        compare_nearest(racer, moment, access, cell, -1);
        if (reads)
            compare_nearest(racer, moment, access, cell, 1);
    }
}

/* The last time, since its last barrier, that a thread ran an access like another's. */
static struct moment ran_alike(const struct racer *racer, struct moment at, struct moment model) {
    const struct history *history = racer->history;
    const struct ptx_instruction *wanted = history_instruction(history, model);
    uint32_t tensor = inquiry_locate(racer->inquiry, model).tensor;
    for (uint32_t site = 0; site < history->kernel->code.count; site++) {
        if (history->kernel->code.items[site].opcode != wanted->opcode ||
            !ptx_is_access(&history->kernel->code.items[site]) ||
            inquiry_line_key(racer->inquiry, site) != inquiry_line_key(racer->inquiry, model.site))
            continue;
        struct moment earlier = history_last_execution(history, at, site);
        if (moment_exists(earlier) &&
            history->epochs[earlier.record] == history->epochs[at.record] &&
            inquiry_locate(racer->inquiry, earlier).tensor == tensor)
            return earlier;
    }
    return NO_MOMENT;
}

static const char *remedy(const struct racer *racer, const struct race *race) {
    const struct history *history = racer->history;
    if (history_slot(history, race->access.record) != history_slot(history, race->store.record))
        return "no barrier spans blocks, so write to another buffer, or split the kernel in two";
    return in_one_warp(racer, race->access, race->store)
               ? "put __syncthreads() between them, or __syncwarp() if only one warp shares it"
               : "put __syncthreads() between them";
}

/* Which came first in this run is luck, so the kind of race is read from the threads' own order. */
static void report_read(struct racer *racer, const struct race *race, uint32_t weight) {
    struct inquiry *inquiry = racer->inquiry;
    const struct history *history = racer->history;
    struct moment load = race->access, store = race->store,
                  writer_read = ran_alike(racer, store, load);
    bool reader_wrote = moment_exists(ran_alike(racer, load, store));
    bool is_update =
        moment_exists(writer_read) &&
        history_access(history, writer_read).address == history_access(history, load).address &&
        (!reader_wrote ||
         inquiry_line_key(inquiry, load.site) == inquiry_line_key(inquiry, store.site)) &&
        load.site < store.site &&
        history->log->plan->sites[load.site].segment +
                ptx_is_strong(history_instruction(history, load)) >=
            history->log->plan->sites[store.site].segment;
    struct moment own_store = {load.record, store.site, load.lane};
    if (history->log->plan->sites[load.site].segment ==
        history->log->plan->sites[store.site].segment)
        is_update &=
            history_access(history, own_store).address == history_access(history, load).address;
    bool read_is_first = !reader_wrote && (moment_exists(writer_read) || load.site < store.site);
    const char *what = inquiry_access_text(inquiry, load),
               *reader = inquiry_thread_text(inquiry, load),
               *writer = inquiry_thread_text(inquiry, store);
    const char *message;
    struct moment wait = NO_MOMENT;
    /* A copy that starts too early lacks a barrier before it, not a wait after it. */

    bool is_unawaited = history_instruction(history, store)->is_async &&
                        moment_precedes(store, load) &&
                        (history->epochs[store.record] < history->epochs[load.record] ||
                         history_same_thread(history, store, load) || !read_is_first) &&
                        !history_copy_is_done(history, store, load, &wait);
    if (is_unawaited) {
        read_is_first = is_update = false;
        message = pool_format(inquiry->trace->pool,
                              "read after write: %s reads %s (%s), but no wait covers the "
                              "asynchronous copy that %s made into it (%s); %s",
                              reader, what, inquiry_line_text(inquiry, load), writer,
                              inquiry_line_text(inquiry, store),
                              moment_exists(wait)
                                  ? "this wait leaves its group in flight"
                                  : "commit the copy and wait for it, before the barrier");
    } else if (is_update)
        message =
            pool_format(inquiry->trace->pool,
                        "%s and %s both read %s and then write it, so an update can be lost; use "
                        "an atomic such as atomicAdd, or give each thread its own element",
                        reader, writer, what);
    else if (read_is_first)
        message = pool_format(inquiry->trace->pool,
                              "write after read: %s overwrites %s (%s) while %s may not have read "
                              "it yet (%s), with no barrier between them; %s",
                              writer, what, inquiry_line_text(inquiry, store), reader,
                              inquiry_line_text(inquiry, load), remedy(racer, race));
    else
        message = pool_format(
            inquiry->trace->pool,
            "read after write: %s reads %s (%s) with no barrier after %s writes it (%s); %s",
            reader, what, inquiry_line_text(inquiry, load), writer,
            inquiry_line_text(inquiry, store), remedy(racer, race));
    struct finding *finding =
        inquiry_report(inquiry, "race", weight + (!is_update && !read_is_first) + is_unawaited,
                       race->element, message);
    finding->detail =
        pool_format(inquiry->trace->pool, "%" PRIu64 " such conflict%s; the read's %s", race->count,
                    text_plural(race->count), inquiry_formula(inquiry, load).text);
    inquiry_place(inquiry, finding, is_unawaited ? wait : NO_MOMENT, "wait");
    inquiry_place(inquiry, finding, read_is_first || is_update ? store : NO_MOMENT, "write");
    inquiry_place(inquiry, finding, load, "read");
    inquiry_place(inquiry, finding, store, "write");
}

/* Two threads that one line sends to the same element more often have a wrong index than a
 * missing barrier. */
static void report_writes(struct racer *racer, const struct race *race, uint32_t weight) {
    struct inquiry *inquiry = racer->inquiry;
    bool is_one_line =
        inquiry_line_key(inquiry, race->access.site) == inquiry_line_key(inquiry, race->store.site);
    bool is_plain_last = !is_atomic(history_instruction(racer->history, race->store));
    EACH(other, racer->races)
        if (other != race &&
            ptx_effect(history_instruction(racer->history, other->access)) == EFFECT_LOAD &&
            is_one_line &&
            inquiry_line_key(inquiry, other->store.site) ==
                inquiry_line_key(inquiry, race->store.site))
            return; /* that finding says more */
    struct finding *finding = inquiry_report(
        inquiry, "race", weight, race->element,
        pool_format(
            inquiry->trace->pool,
            "write after write: %s (%s) and %s (%s) both write %s, in no fixed order; %s",
            inquiry_thread_text(inquiry, race->access), inquiry_line_text(inquiry, race->access),
            inquiry_thread_text(inquiry, race->store), inquiry_line_text(inquiry, race->store),
            inquiry_access_text(inquiry, race->store),
            is_one_line ? "give each thread its own element, or use an atomic"
                        : remedy(racer, race)));
    finding->detail =
        pool_format(inquiry->trace->pool, "%" PRIu64 " such conflict%s; %s", race->count,
                    text_plural(race->count), inquiry_formula(inquiry, race->store).text);
    inquiry_place(inquiry, finding, is_plain_last ? race->store : race->access, "write");
    inquiry_place(inquiry, finding, is_plain_last ? race->access : race->store, "other write");
}

/* Whether a warp's global loads all lie to one side of every global store. */
static bool reads_only_inputs(const struct racer *racer, uint32_t record, uint32_t site,
                              uint32_t lanes) {
    struct moment ends[2];
    if (racer->history->kernel->code.items[site].space != SPACE_GLOBAL || !lanes)
        return false;
    history_extremes(racer->history, record, site, lanes, ends);
    return history_access(racer->history, ends[1]).address < racer->stores->global_start ||
           history_access(racer->history, ends[0]).address >=
               racer->stores->global_start + racer->stores->global_span;
}

void check_races(struct inquiry *inquiry) {
    const struct history *history = inquiry->history;
    struct racer racer = {.inquiry = inquiry,
                          .history = history,
                          .stores = &inquiry->evidence->stores,
                          .passed =
                              NEW(history->pool, uint32_t, inquiry->evidence->stores.cells.count),
                          .is_asked = NEW(history->pool, bool, history->kernel->code.count)};
    for (uint32_t record = 0; record < inquiry->record_end; record++) {
        EACH(site, history_segment(history, record)->accesses) {
            const struct ptx_instruction *instruction = &history->kernel->code.items[*site];

            if (instruction->space > SPACE_SHARED ||
                (inquiry->is_repeat[record] && instruction->space == SPACE_SHARED))
                continue;
            uint32_t lanes = history_executed(history, record, *site);
            EACH_LANE(lane, reads_only_inputs(&racer, record, *site, lanes) ? 0 : lanes)
                check_access(&racer, (struct moment){record, *site, lane});
        }
    }
    racer.races.count = MIN(racer.races.count, MOST_RACES);
    EACH(race, racer.races) {
        uint32_t weight = race->element != NONE ? WEIGHT_RACE : WEIGHT_RACE_ASIDE;
        if (ptx_effect(history_instruction(history, race->access)) == EFFECT_LOAD)
            report_read(&racer, race, weight);
        else
            report_writes(&racer, race, weight);
    }
}
