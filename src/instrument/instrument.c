/* The outline of a copy: its variables, and the body of each function. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/embed.h"
#include "instrument/emitter.h"
#include "ring.h"

EMBED(ring_ptx, "ring.ptx");
EMBED(screen_ptx, "screen.ptx");
EMBED(cluster_ptx, "cluster.ptx");

/* A module may have 64 KiB of constant memory, and ptxas needs some of that for itself. */
enum { MAX_CONSTANT_BYTES = 48 << 10 };

static void emit_watch_body(struct emitter *emitter, const struct ptx_function *function) {
    for (uint32_t site = function->first; site < function->end; site++) {
        /* A thread that branches to a label must still meet the test below. */
        bool is_label = emitter->kernel->code.items[site].opcode == OP_LABEL;
        if (is_label)
            emit_site(emitter, site);

        if (emitter->ends_declaring[site]) {
            emit_table_test(emitter, TABLE_DECLARING);
            EMIT(emitter, "@%%tt_test exit;\n");
        }

        if (!is_label)
            emit_site(emitter, site);
        emit_marker_reports(emitter, site);
    }
}

static void emit_screening_body(struct emitter *emitter, uint32_t index) {
    const struct ptx_function *function = &emitter->kernel->functions.items[index];

    emit_screening_entry(emitter, index);
    for (uint32_t site = function->first; site < function->end; site++) {
        emit_screening_before(emitter, site);
        emit_site(emitter, site);
        emit_screening_after(emitter, site);
    }

    struct ptx_instruction last_return = {.opcode = OP_RET, .guard = NONE, .function = index};
    emit_screening_leave(emitter, &last_return);
}

static void emit_segment(struct emitter *emitter, const struct plan_segment *segment) {
    emitter->segment = segment;

    /* What comes before the record is reserved has its results logged just after that. */
    for (uint32_t site = segment->first; site < segment->opens_at; site++)
        emit_instruction(emitter, site);
    emit_log_open(emitter);
    for (uint32_t site = segment->first; site < segment->opens_at; site++)
        emit_log_results(emitter, site);

    for (uint32_t site = segment->opens_at; site < segment->end; site++) {
        emit_log_operands(emitter, site);
        emit_site(emitter, site);
    }

    /* The next site waits for other threads, and this record must be complete before it does. */
    if (segment->arrives)
        emit_log_operands(emitter, segment->end);
}

static void emit_record_body(struct emitter *emitter, uint32_t function) {
    emit_log_entry(emitter);
    EACH(segment, emitter->request->plan->segments)
        if (segment->function == function)
            emit_segment(emitter, segment);
}

static void emit_body(void *context, uint32_t function) {
    struct emitter *emitter = context;
    emit_registers(emitter);

    bool is_entry = function == 0;
    if (is_entry && emitter->kernel->reaches_other_blocks)
        emit_call(emitter, (struct routine_call){.name = "enter_cluster"});

    /* A lean copy never fills the undo table. The routine ends the thread. */
    if (is_entry && !instrumented_is_lean(emitter->result)) {
        emit_table_test(emitter, TABLE_UNDOING);
        emit_call(emitter, (struct routine_call){.name = "undo", .condition = "%tt_test"});
    }

    if (emitter->is_alike)
        emit_checks_entry(emitter);

    if (emitter->request->plan)
        emit_record_body(emitter, function);
    else if (emitter->request->screening)
        emit_screening_body(emitter, function);
    else
        emit_watch_body(emitter, &emitter->kernel->functions.items[function]);

    /* A body need not end in a return, and must not run on into the handler. */
    EMIT(emitter, is_entry ? "exit;\n" : "ret;\n");
    emit_fault_handler(emitter);
}

/* The table is declared before the windows are known, so it has room for all that there could be:
 * one for loads and one for stores through each variable and each argument. */
static uint64_t max_table_words(const struct instrument_request *request) {
    const struct ptx_kernel *kernel = request->facts->kernel;
    uint64_t origins = kernel->variables.count + kernel->argument_size / sizeof(uint64_t) + 1;
    uint64_t windows = 2 * origins;
    uint64_t arrays = request->screening ? request->screening->arrays.count : 0;
    return TABLE_FIXED_WORDS + 2 * (arrays + windows);
}

/* An instruction can take an operand straight from constant memory, so the table goes there unless
 * the kernel has filled it. */
static const char *choose_table_space(const struct instrument_request *request) {
    uint64_t bytes = max_table_words(request) * sizeof(uint64_t);
    EACH(variable, request->facts->kernel->variables)
        if (variable->space == SPACE_CONST)
            bytes += variable->size;
    return bytes < MAX_CONSTANT_BYTES ? "const" : "global";
}

/* The copy's own variables and routines, which stand before the kernel's. */
static const char *make_prelude(const struct emitter *emitter, const char *store_routines) {
    const struct ptx_facts *facts = emitter->request->facts;
    struct text prelude = {.pool = emitter->pool};

    /* Each array has a spare item, since PTX has no empty ones. */
    size_t declared_size = (facts->markers.count * MARKER_WORDS + 1) * sizeof(struct pass_declared);
    size_t failed_size = (facts->annotations.count + 1) * sizeof(struct pass_assertion);
    text_add(&prelude, ".visible .%s .align 8 .u64 " INSTRUMENT_TABLE "[%" PRIu64 "];\n",
             emitter->table_space, max_table_words(emitter->request));
    text_add(&prelude, ".visible .global .align 8 .u64 " INSTRUMENT_DECLARED "[%zu];\n",
             declared_size / sizeof(uint64_t));
    text_add(&prelude, ".visible .global .align 8 .u64 " INSTRUMENT_FAILED "[%zu];\n",
             failed_size / sizeof(uint64_t));

    /* The routines lose their header, and so take the version and target of the kernel's module. */
    const char *routines = emitter->request->screening ? screen_ptx : ring_ptx;
    const char *last_header_line = strstr(routines, ".address_size");
    text_add(&prelude, "%s%s", strchr(last_header_line, '\n'), store_routines);
    return text_string(&prelude);
}

static bool takes_parameter_address(const struct ptx_kernel *kernel) {
    EACH(instruction, kernel->code)
        if (instruction->opcode == OP_CVTA && instruction->space == SPACE_PARAM)
            return true;
    return false;
}

static enum copy_kind kind_of_copy(bool records, bool is_lean) {
    if (records)
        return is_lean ? COPY_LEAN_RECORD : COPY_RECORD;
    return is_lean ? COPY_LEAN_WATCH : COPY_WATCH;
}

/* Makes every exit of a copy, those of its routines too, go through trace/cluster.ptx. */
static const char *keep_blocks_alive(struct pool *pool, const char *ptx) {
    static const char leave[] = "exit;";
    const char *at = strchr(strstr(ptx, ".address_size"), '\n');
    struct text out = {.pool = pool};
    text_add(&out, "%.*s\n%s", (int)(at - ptx), ptx, cluster_ptx);

    for (const char *found = strstr(at, leave); found; found = strstr(at, leave)) {
        bool is_whole_word = isspace((unsigned char)found[-1]);
        text_append(&out, at, (size_t)(found - at));
        text_add(&out, "%s", is_whole_word ? "call __tt_leave_cluster;" : leave);
        at = found + strlen(leave);
    }
    text_add(&out, "%s", at);
    return out.items;
}

void instrument_kernel(struct pool *pool, const struct instrument_request *request,
                       struct instrumented *result) {
    const struct ptx_kernel *kernel = request->facts->kernel;
    const bool *skeleton = request->may_be_lean ? skeleton_find(pool, request) : NULL;
    *result = (struct instrumented){
        .kind = kind_of_copy(request->plan != NULL, skeleton != NULL),
        .table_words = TABLE_FIXED_WORDS,
    };

    struct text out = {.pool = pool};
    struct emitter emitter = {
        .pool = pool,
        .request = request,
        .kernel = kernel,
        .result = result,
        .out = &out,
        .table_space = choose_table_space(request),
        .runs_other_blocks = instrument_runs_other_blocks(kernel),
        .has_generic_parameters = takes_parameter_address(kernel),
        .is_kept = result->kind == COPY_LEAN_WATCH ? skeleton : NULL,
        .ends_declaring = markers_find_ends_of_declaring(pool, request->facts),
        .is_checked = NEW(pool, bool, kernel->code.count),
        .store_routines = pool_indices(pool, kernel->code.count),
    };

    const char *store_routines = "";
    if (request->screening) {
        screening_start(&emitter);
    } else if (result->kind == COPY_LEAN_WATCH) {
        emitter.is_alike = alike_find_accesses(pool, request->facts);
        store_routines = store_routines_define(&emitter);
    }

    struct ptx_printer printer = {
        .context = &emitter,
        .prelude = make_prelude(&emitter, store_routines),
        .body = emit_body,
    };

    ptx_print_kernel(&out, kernel, &printer);
    result->ptx = kernel->reaches_other_blocks ? keep_blocks_alive(pool, out.items) : out.items;
}
