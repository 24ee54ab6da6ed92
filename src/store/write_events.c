/* Writes events and edges, in the form that events.h describes. */
#include "base/map.h"
#include "store/events.h"
#include "store/tables.h"

struct packer {
    struct writer *writer;
    struct pool *pool; /* for what SQLite isn't given */

    VECTOR(struct family) families;
    struct map family_indices; /* by the bytes of a copy */
    uint32_t *last_families;   /* for each site: that of its last event, or NONE */

    VECTOR(struct stored_number) numbers;
    struct map number_indices; /* by a type and bits */
};

/* The coordinate that is `back` from the end, so that 1 gives the last; 0 if there is none. */
static int64_t coordinate_from_end(const struct position *position, uint32_t back) {
    return position->rank >= back ? position->coords[position->rank - back] : 0;
}

static void describe_access(const struct tensor *tensor, const struct position *position,
                            struct family *family) {
    uint64_t size = (uint64_t)tensor_element_size(tensor);
    family->col_bytes = MAX(type_size(family->type), 1);
    if (tensor->rank >= 1)
        family->col_bytes = (uint64_t)tensor->strides[tensor->rank - 1] * size;
    if (tensor->rank >= 2)
        family->row_bytes = (uint64_t)tensor->strides[tensor->rank - 2] * size;

    family->offset -= (uint64_t)coordinate_from_end(position, 2) * family->row_bytes;
    family->offset -= (uint64_t)coordinate_from_end(position, 1) * family->col_bytes;
    family->part = position->part;
    for (uint32_t axis = 0; axis + 2 < position->rank; axis++)
        family->outer_coords[family->outer_count++] = position->coords[axis];
}

static uint32_t find_family(struct packer *packer, const struct family *family) {
    uint32_t *last = &packer->last_families[family->site];
    if (*last != NONE && !memcmp(&packer->families.items[*last], family, sizeof *family))
        return *last;

    *last = map_get_name(&packer->family_indices, (const char *)family, sizeof *family);
    if (*last == NONE) {
        *last = (uint32_t)packer->families.count;
        PUSH(packer->pool, packer->families, *family);

        const char *key = pool_copy(packer->pool, family, sizeof *family);
        *map_name_slot(packer->pool, &packer->family_indices, key, sizeof *family) = *last;
    }
    return *last;
}

/* To print a float exactly is slow, so that is done here, while SQLite has other rows to take. */
static uint32_t find_number(struct packer *packer, const struct event *event) {
    uint32_t *index = map_slot(packer->pool, &packer->number_indices, event->type, event->bits);
    if (*index != NONE)
        return *index;

    struct stored_number number = {.bits = event->bits, .type = event->type};
    if (event->type != TYPE_NONE)
        number.text = number_text(packer->writer->inserter.pool, event->type, event->bits);
    *index = (uint32_t)packer->numbers.count;
    PUSH(packer->pool, packer->numbers, number);
    return *index;
}

static void insert_coordinate(struct inserter *inserter, const struct position *position,
                              uint32_t back) {
    if (position->rank >= back)
        insert_integer(inserter, coordinate_from_end(position, back));
    else
        insert_null(inserter);
}

static void add_event(struct packer *packer, uint32_t element, uint32_t id) {
    const struct trace *trace = packer->writer->trace;
    const struct event *event = trace_event(trace, id);
    struct family family = {.note = event->note,
                            .block = event->block,
                            .offset = (uint64_t)event->offset,
                            .tensor = event->tensor,
                            .element = element,
                            .kind = event->kind,
                            .type = event->type,
                            .site = event->site,
                            .launch = event->launch};
    struct position position = {0};
    if (event->tensor != NONE) {
        position = event_position(trace, event);
        describe_access(&trace->tensors.items[event->tensor], &position, &family);
    }

    struct inserter *inserter = &packer->writer->inserter;
    insert_index(inserter, id == 0 ? id : NONE); /* SQLite then appends, with no search */
    insert_index(inserter, find_family(packer, &family));
    insert_index(inserter, find_number(packer, event));
    insert_integer(inserter, event->thread);
    insert_integer(inserter, event->epoch);
    insert_coordinate(inserter, &position, 2);
    insert_coordinate(inserter, &position, 1);
    insert_index(inserter, event->origin == NONE ? NONE : id - event->origin);
}

static void add_edges(struct writer *writer) {
    const struct trace *trace = writer->trace;
    struct inserter *inserter = &writer->inserter;

    enum edge_role roles[EDGE_ROLE_COUNT];
    for (enum edge_role role = 0; role < EDGE_ROLE_COUNT; role++)
        roles[role] = role;
    writer_add_table(writer, &roles_table, roles, EDGE_ROLE_COUNT);

    size_t count = 0;
    EACH(event, trace->events)
        count += event->edge_count;
    inserter_begin(inserter, "tt_edge_rows", "event, position, source, role", count);

    for (uint32_t id = 0; id < trace->events.count; id++) {
        const struct event *event = trace_event(trace, id);
        for (uint32_t position = 0; position < event->edge_count; position++) {
            const struct edge *edge = &trace->edges.items[event->first_edge + position];
            insert_index(inserter, id);
            insert_index(inserter, position);
            insert_index(inserter, edge->source);
            insert_integer(inserter, edge->role);
        }
    }
}

void writer_add_events(struct writer *writer) {
    const struct trace *trace = writer->trace;
    struct packer packer = {.writer = writer,
                            .pool = &writer->scratch,
                            .last_families = pool_indices(&writer->scratch, trace->sites.count)};

    /* The elements' slices lie end to end among the events. */
    inserter_begin(&writer->inserter, "tt_event_rows",
                   "id, family, number, thread, epoch, row, col, since_origin",
                   trace->events.count);
    uint32_t element = 0;
    for (uint32_t id = 0; id < trace->events.count; id++) {
        while (id >= trace->elements.items[element].end_event)
            element++;
        add_event(&packer, element, id);
    }

    writer_add_table(writer, &families_table, packer.families.items, packer.families.count);
    writer_add_table(writer, &numbers_table, packer.numbers.items, packer.numbers.count);
    pool_release(&writer->scratch);
    add_edges(writer);
}
