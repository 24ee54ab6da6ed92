#include "store/tables.h"

#include "store/events.h"

/* The nth of some names that end with a null. */
static const char *nth_name(const char *const *names, unsigned n) {
    for (unsigned i = 0; i < n; i++)
        if (!names[i])
            return NULL;
    return names[n];
}

static const char *type_text(unsigned value) {
    return value < TYPE_COUNT ? type_name(value) : NULL;
}

static const char *space_text(unsigned value) {
    return value <= SPACE_PARAM ? ptx_space_name(value) : NULL;
}

static const char *event_kind_text(unsigned value) {
    return value < EVENT_KIND_COUNT ? event_kind_names[value] : NULL;
}

static const char *role_text(unsigned value) {
    return nth_name(tensor_role_names, value);
}

static const char *decision_text(unsigned value) {
    return nth_name(decision_kind_names, value);
}

static const char *launch_part_text(unsigned value) {
    return nth_name(launch_part_names, value);
}

static const char *reproduced_text(unsigned value) {
    static const char *const names[] = {"unknown", "yes", "no", NULL};
    return nth_name(names, value);
}

static const char *edge_role_name(unsigned role) {
    return role < EDGE_ROLE_COUNT ? edge_role_names[role] : NULL;
}

/* Each macro describes a column that holds a member of the struct ROW. Those that end in _AS are
 * for a column whose name differs from the member's. */
// clang-format off
#define AT(column, member) .name = (column), .offset = offsetof(ROW, member)
#define VALUE_AS(column, type, member) {AT(column, member), .kind = COLUMN_##type}
#define VALUE(type, member) VALUE_AS(#member, type, member)
#define ENUM(member, names) {AT(#member, member), .kind = COLUMN_ENUM, .name_of = (names)}
#define INDEX_AS(column, type, member, vector) \
    {AT(column, member), .kind = COLUMN_##type, .target = offsetof(struct trace, vector)}
#define INDEX(member, vector) INDEX_AS(#member, INDEX, member, vector)
#define INDEX_OR_NULL(member, vector) INDEX_AS(#member, INDEX_OR_NULL, member, vector)
#define EACH_AXIS(column, member) \
    VALUE_AS(column "_0", I64, member[0]), VALUE_AS(column "_1", I64, member[1]), \
    VALUE_AS(column "_2", I64, member[2]), VALUE_AS(column "_3", I64, member[3])
#define PLACE(n) \
    INDEX_AS("site_" #n, INDEX_OR_NULL, places[n].site, sites), \
    VALUE_AS("role_" #n, TEXT_OR_NULL, places[n].role)

#define ROW struct trace_note
static const struct column notes[] = {
    VALUE(TEXT, key),
    VALUE(TEXT, value),
    {0},
};
#undef ROW

#define ROW struct source_file
static const struct column files[] = {
    VALUE(TEXT, path),
    {0},
};
#undef ROW

#define ROW struct site
static const struct column sites[] = {
    INDEX_OR_NULL(file, files),
    VALUE(U32, line),
    VALUE_AS("col", U32, column),
    VALUE(U32, ptx_line),
    VALUE(TEXT, op),
    VALUE(BOOL, in_library),
    VALUE(TEXT_OR_NULL, frames),
    VALUE(U32, call_file),
    VALUE(U32, call_line),
    {0},
};
#undef ROW

/* A row here is a bare index. */
static const struct column kernel_lines[] = {
    {.name = "site", .kind = COLUMN_INDEX, .target = offsetof(struct trace, sites)},
    {0},
};

#define ROW struct trace_launch
static const struct column launches[] = {
    VALUE_AS("launch", U32, number),
    VALUE(TEXT, kernel),
    VALUE(TEXT, status),
    VALUE_AS("grid_x", U32, grid[0]),
    VALUE_AS("grid_y", U32, grid[1]),
    VALUE_AS("grid_z", U32, grid[2]),
    VALUE_AS("block_x", U32, block[0]),
    VALUE_AS("block_y", U32, block[1]),
    VALUE_AS("block_z", U32, block[2]),
    INDEX_OR_NULL(site, sites),
    {0},
};
#undef ROW

#define ROW struct trace_argument
static const struct column arguments[] = {
    VALUE(LAUNCH, launch),
    VALUE(U32, number),
    VALUE(TEXT, name),
    VALUE(BOOL, is_pointer),
    ENUM(type, type_text),
    VALUE(I64, bits),
    {0},
};
#undef ROW

#define ROW struct launch_origin
static const struct column origins[] = {
    VALUE(LAUNCH, launch),
    ENUM(part, launch_part_text),
    VALUE_AS("number", U32, index),
    INDEX(passed_site, sites),
    INDEX(made_site, sites),
    {0},
};
#undef ROW

#define ROW struct tensor
static const struct column tensors[] = {
    VALUE(LAUNCH, launch),
    VALUE(TEXT, name),
    ENUM(role, role_text),
    ENUM(space, space_text),
    ENUM(type, type_text),
    VALUE(U32, parts),
    VALUE(U32, rank),
    EACH_AXIS("extent", extents),
    EACH_AXIS("stride", strides),
    VALUE(I64, base),
    VALUE(U32_OR_NULL, allocation),
    VALUE(I64, allocation_offset),
    VALUE(U32_OR_NULL, writer),
    INDEX_OR_NULL(copy_site, sites),
    {0},
};
#undef ROW

#define ROW struct event
static const struct column events[] = {
    ENUM(kind, event_kind_text),
    ENUM(type, type_text),
    VALUE(I64, bits),
    INDEX(site, sites),
    VALUE(LAUNCH, launch),
    VALUE(I64, block),
    VALUE(U32, thread),
    VALUE(U32, epoch),
    INDEX_OR_NULL(tensor, tensors),
    VALUE(I64, offset),
    VALUE(TEXT_OR_NULL, note),
    {0},
};
#undef ROW

#define ROW struct family
static const struct column families[] = {
    VALUE(U32, element),
    ENUM(kind, event_kind_text),
    ENUM(type, type_text),
    INDEX(site, sites),
    VALUE(LAUNCH, launch),
    VALUE(I64, block),
    VALUE(TEXT_OR_NULL, note),
    INDEX_OR_NULL(tensor, tensors),
    VALUE(I64, offset),
    VALUE(I64, row_bytes),
    VALUE(I64, col_bytes),
    {0},
};
#undef ROW

#define ROW struct stored_number
static const struct column numbers[] = {
    VALUE(I64, bits),
    {0},
};
#undef ROW

/* A row here is a bare enum edge_role. */
static const struct column roles[] = {
    {.name = "name", .kind = COLUMN_ENUM, .name_of = edge_role_name},
    {0},
};

#define ROW struct element
static const struct column elements[] = {
    VALUE(LAUNCH, launch),
    INDEX_OR_NULL(tensor, tensors),
    VALUE(I64, offset),
    VALUE(I64, bits),
    VALUE(I64, real_bits),
    INDEX_OR_NULL(root, events),
    VALUE(U32, first_event),
    VALUE(U32, end_event),
    VALUE(TEXT_OR_NULL, gap),
    ENUM(reproduced, reproduced_text),
    {0},
};
#undef ROW

#define ROW struct decision
static const struct column decisions[] = {
    INDEX(event, events),
    INDEX(site, sites),
    ENUM(kind, decision_text),
    VALUE(TEXT, test),
    {0},
};
#undef ROW

#define ROW struct index_formula
static const struct column formulas[] = {
    INDEX(event, events),
    VALUE(TEXT, text),
    {0},
};
#undef ROW

#define ROW struct reference_weight
static const struct column reference_weights[] = {
    INDEX(element, elements),
    INDEX(tensor, tensors),
    VALUE(I64, offset),
    VALUE(REAL, value),
    VALUE(REAL, weight),
    VALUE(REAL, wanted_weight),
    VALUE(BOOL, is_missing),
    VALUE(BOOL, is_extra),
    {0},
};
#undef ROW

#define ROW struct tile
static const struct column tiles[] = {
    VALUE(LAUNCH, launch),
    INDEX(tensor, tensors),
    VALUE(I64, block),
    VALUE(U32, epoch),
    EACH_AXIS("low", low),
    EACH_AXIS("high", high),
    {0},
};
#undef ROW

#define ROW struct annotation
static const struct column labels[] = {
    VALUE(LAUNCH, launch),
    INDEX(site, sites),
    VALUE(I64, block),
    VALUE(U32, thread),
    VALUE(TEXT, text),
    ENUM(type, type_text),
    VALUE(I64, bits),
    {0},
};

static const struct column assertions[] = {
    VALUE(LAUNCH, launch),
    INDEX(site, sites),
    VALUE(I64, block),
    VALUE(U32, thread),
    VALUE(TEXT, text),
    VALUE(I64, count),
    {0},
};
#undef ROW

#define ROW struct stuck_warp
static const struct column stuck_warps[] = {
    VALUE(LAUNCH, launch),
    INDEX(site, sites),
    VALUE(I64, block),
    VALUE(U32, warp),
    VALUE(U32, lanes),
    VALUE(TEXT, state),
    VALUE(TEXT_OR_NULL, waits_for),
    {0},
};
#undef ROW

#define ROW struct finding
static const struct column findings[] = {
    VALUE(LAUNCH, launch),
    INDEX_OR_NULL(element, elements),
    VALUE_AS("kind", TEXT, kind_name),
    VALUE(TEXT, message),
    VALUE(TEXT_OR_NULL, detail),
    VALUE_AS("weight", U32, rank),
    VALUE(U32, place_count),
    PLACE(0),
    PLACE(1),
    PLACE(2),
    {AT("trial", trial), .kind = COLUMN_TEXT_OR_NULL, .since = 2},
    {AT("confidence", confidence), .kind = COLUMN_ENUM, .name_of = confidence_name, .since = 2},
    {0},
};
#undef ROW

#define TABLE(member) \
    .name = "tt_" #member, .columns = (member), .vector = offsetof(struct trace, member), \
    .row_size = sizeof *((struct trace *)0)->member.items

const struct table tables_before_events[] = {
    {TABLE(notes)},
    {TABLE(files)},
    {TABLE(sites)},
    {TABLE(kernel_lines)},
    {TABLE(launches)},
    {TABLE(arguments), .derive = derive_argument, .derived_names = "value"},
    {TABLE(origins), .since = 2},
    {TABLE(tensors), .derive = derive_tensor, .derived_names = "shape"},
    {0},
};

const struct table tables_after_events[] = {
    {TABLE(elements), .derive = derive_element, .derived_names = "coords, part, value"},
    {TABLE(decisions)},
    {TABLE(formulas)},
    {TABLE(reference_weights), .since = 2, .derive = derive_reference_weight, .derived_names = "coords, part"},
    {TABLE(tiles)},
    {TABLE(labels), .derive = derive_label, .derived_names = "value"},
    {TABLE(assertions)},
    {TABLE(stuck_warps)},
    {TABLE(findings)},
    {0},
};

const struct table whole_events_table = {TABLE(events)};
const struct table families_table = {
    .name = "tt_families", .columns = families, .row_size = sizeof(struct family),
    .derive = derive_family, .derived_names = "outer_coords, part"};
const struct table numbers_table = {
    .name = "tt_numbers", .columns = numbers, .row_size = sizeof(struct stored_number),
    .derive = derive_number, .derived_names = "value, value_text"};
const struct table roles_table = {
    .name = "tt_roles", .columns = roles, .row_size = sizeof(enum edge_role)};
// clang-format on

const char *table_column_names(struct pool *pool, const struct table *table, int format) {
    struct text names = {.pool = pool};
    text_add(&names, "id");
    for (const struct column *column = table->columns; column->kind != COLUMN_END; column++)
        if (column->since <= format)
            text_add(&names, ", %s", column->name);
    return text_string(&names);
}
