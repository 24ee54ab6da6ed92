/* Reads events and edges, in the form that events.h describes or that of an earlier format. */
#include "store/events.h"
#include "store/reader.h"

enum { AT_ID, AT_FAMILY, AT_NUMBER, AT_THREAD, AT_EPOCH, AT_ROW, AT_COL };

/* Any value of a row or a column makes some offset, and trace_validate bounds that. */
static struct event unpack_event(const struct reader *reader, const struct family *family) {
    uint64_t offset = family->offset +
                      (uint64_t)reader_integer(reader, AT_ROW) * family->row_bytes +
                      (uint64_t)reader_integer(reader, AT_COL) * family->col_bytes;
    return (struct event){.kind = family->kind,
                          .type = family->type,
                          .site = family->site,
                          .launch = family->launch,
                          .thread = (uint32_t)reader_integer(reader, AT_THREAD),
                          .epoch = (uint32_t)reader_integer(reader, AT_EPOCH),
                          .block = family->block,
                          .tensor = family->tensor,
                          .offset = (int64_t)offset,
                          .note = family->note};
}

bool reader_read_events(struct reader *reader) {
    struct trace *trace = reader->trace;
    if (reader->format < FORMAT_WITH_FAMILIES)
        return reader_read_rows(reader, &whole_events_table, &trace->events);

    VECTOR(struct family) families = {0};
    VECTOR(struct stored_number) numbers = {0};
    if (!reader_read_rows(reader, &families_table, &families) ||
        !reader_read_rows(reader, &numbers_table, &numbers))
        return false;

    reader_start(
        reader,
        "SELECT id, family, number, thread, epoch, row, col FROM tt_event_rows ORDER BY id");
    while (reader_next(reader)) {
        uint64_t family = (uint64_t)reader_integer(reader, AT_FAMILY);
        uint64_t number = (uint64_t)reader_integer(reader, AT_NUMBER);
        if (reader_integer(reader, AT_ID) != (int64_t)trace->events.count ||
            family >= families.count || number >= numbers.count)
            return false;

        PUSH(trace->pool, trace->events, unpack_event(reader, &families.items[family]));
        LAST(trace->events).bits = numbers.items[number].bits;
    }
    return reader->status == SQLITE_DONE;
}

typedef VECTOR(enum edge_role) role_list;

static bool read_role(const struct reader *reader, int column, role_list roles, unsigned *role) {
    if (reader->format < FORMAT_WITH_FAMILIES)
        return reader_enum(reader, column, roles_table.columns->name_of, role);

    uint64_t index = (uint64_t)reader_integer(reader, column);
    if (index >= roles.count)
        return false;
    *role = roles.items[index];
    return true;
}

bool reader_read_edges(struct reader *reader) {
    struct trace *trace = reader->trace;
    role_list roles = {0};
    if (reader->format < FORMAT_WITH_FAMILIES)
        reader_start(reader, "SELECT event, source, role FROM tt_edges ORDER BY event, position");
    else if (reader_read_rows(reader, &roles_table, &roles))
        reader_start(reader,
                     "SELECT event, source, role FROM tt_edge_rows ORDER BY event, position");
    else
        return false;

    uint64_t previous = 0;
    while (reader_next(reader)) {
        /* A damaged index can give rows out of order, whatever the query asks. */
        uint64_t id = (uint64_t)reader_integer(reader, 0);
        if (id >= trace->events.count || id < previous)
            return false;
        previous = id;

        /* A source must come before its event, so that there can be no cycle. */
        uint64_t source = (uint64_t)reader_integer(reader, 1);
        unsigned role;
        if (source >= id || !read_role(reader, 2, roles, &role))
            return false;

        struct event *event = &trace->events.items[id];
        if (!event->edge_count)
            event->first_edge = (uint32_t)trace->edges.count;
        event->edge_count++;
        PUSH(trace->pool, trace->edges, {(uint32_t)source, role});
    }
    return reader->status == SQLITE_DONE;
}
