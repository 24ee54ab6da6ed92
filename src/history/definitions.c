/* Reaching definitions: which instance wrote the value that a register or a parameter holds.
 *
 * The facts list the sites that write each register, which are few. The definition is whichever of
 * them the thread executed last. Calls complicate that, since each call of a function has registers
 * of its own and the log doesn't name calls. They are told apart by walking back through the
 * thread's records, counting calls and returns. */
#include "history/history.h"

/* How a thread's record ended: 1 by entering a function, -1 by returning from one, otherwise 0. */
static int call_depth_change(const struct history *history, struct instance end) {
    const struct plan_segment *segment = history_segment(history, end.record);
    if (segment->first == segment->end)
        return 0;

    struct instance last = instance_at(end.record, segment->end - 1, end.lane);
    const struct ptx_function *callee = ptx_callee(history->kernel, last.site);
    bool enters = callee && callee->has_body;
    bool returns = history_instruction(history, last)->opcode == OP_RET;
    if (!enters && !returns)
        return 0;

    if (!history_was_executed(history, last))
        return 0;
    return enters ? 1 : -1;
}

/* The end of the thread's previous record in the same call of the same function. If there is none,
 * `*call` is set to the call that entered the function. */
static struct instance previous_in_call(const struct history *history, struct instance at,
                                        struct instance *call) {
    uint32_t logged_warp = history_logged_warp(history, at.record);
    int depth = 0; /* of the record at hand, below the call that the walk began in */

    for (;;) {
        at = history_thread_before(history, logged_warp, at.lane, at.record);
        if (!instance_exists(at))
            return NO_INSTANCE;

        depth -= call_depth_change(history, at);
        if (depth == 0)
            return at;
        if (depth < 0) {
            *call = instance_at(at.record, at.site - 1, at.lane);
            return NO_INSTANCE;
        }
    }
}

struct instance history_enclosing_call(const struct history *history, struct instance at) {
    struct instance call = NO_INSTANCE;
    while (instance_exists(at))
        at = previous_in_call(history, at, &call);
    return call;
}

static struct instance last_execution_of_any(const struct history *history, struct instance before,
                                             const index_list *sites) {
    struct instance latest = NO_INSTANCE;
    EACH(site, *sites)
        latest = instance_latest(latest, history_last_execution(history, before, *site));
    return latest;
}

/* Deeper calls write registers of the same names, so only this call's own records count. */
static struct instance recursive_definition(const struct history *history, struct instance use,
                                            const index_list *sites) {
    struct instance call;
    for (struct instance at = use; instance_exists(at); at = previous_in_call(history, at, &call)) {
        struct instance found = last_execution_of_any(history, at, sites);
        if (found.record == at.record)
            return found;
    }
    return NO_INSTANCE;
}

static bool is_from_earlier_call(const struct history *history, struct instance definition,
                                 struct instance use, const struct ptx_function *function) {
    /* If a loop starts at the function's first site, coming there need not be a new call. */
    if (history->facts->is_target[function->first])
        return false;

    struct instance entry = history_last_visit(history, use, function->first);
    return instance_exists(entry) && instance_precedes(definition, entry);
}

struct instance history_definition(const struct history *history, struct instance use,
                                   uint32_t reg) {
    const index_list *sites = &history->facts->definitions[reg];
    uint32_t function_index = history_segment(history, use.record)->function;
    const struct ptx_function *function = &history->kernel->functions.items[function_index];
    if (function->is_recursive)
        return recursive_definition(history, use, sites);

    struct instance found = last_execution_of_any(history, use, sites);
    bool is_called = function_index != 0;
    if (is_called && instance_exists(found) && is_from_earlier_call(history, found, use, function))
        return NO_INSTANCE;
    return found;
}

/* One byte of a .param variable. */
struct parameter_byte {
    uint32_t variable;
    uint64_t offset;
};

static bool stores_parameter(const struct ptx_instruction *store, struct parameter_byte byte) {
    if (store->opcode != OP_ST || store->space != SPACE_PARAM)
        return false;

    const struct ptx_operand *address = ptx_address(store);
    if (!address || address->parts->kind != OPERAND_VARIABLE)
        return false;
    return address->parts->index == byte.variable &&
           byte.offset - (uint64_t)address->value < ptx_access_size(store);
}

static struct instance last_parameter_store(const struct history *history, struct instance before,
                                            const struct ptx_function *function,
                                            struct parameter_byte byte) {
    struct instance latest = NO_INSTANCE;
    for (uint32_t site = function->first; site < function->end; site++)
        if (stores_parameter(&history->kernel->code.items[site], byte))
            latest = instance_latest(latest, history_last_execution(history, before, site));
    return latest;
}

/* A function reads one of its parameters. The caller stored it, to a variable of its own. */
static struct instance argument_store(const struct history *history, struct instance load,
                                      struct parameter_byte byte) {
    struct instance call = history_enclosing_call(history, load);
    if (!instance_exists(call))
        return NO_INSTANCE;

    const struct ptx_function *functions = history->kernel->functions.items;
    const struct ptx_instruction *calling = history_instruction(history, call);
    const struct ptx_function *callee = &functions[history_instruction(history, load)->function];
    const struct ptx_operand *arguments = ptx_call_parts(calling).arguments;

    for (size_t i = 0; i < MIN(arguments->count, callee->parameters.count); i++) {
        if (callee->parameters.items[i] == byte.variable) {
            byte.variable = arguments->parts[i].index;
            return last_parameter_store(history, call, &functions[calling->function], byte);
        }
    }
    return NO_INSTANCE;
}

/* A caller reads a result. The callee is that of the nearest call above that names the variable. */
static struct instance result_store(const struct history *history, struct instance load,
                                    struct parameter_byte byte) {
    const struct ptx_kernel *kernel = history->kernel;
    uint32_t first = kernel->functions.items[history_instruction(history, load)->function].first;

    for (uint32_t site = load.site; site-- > first;) {
        const struct ptx_function *callee = ptx_callee(kernel, site);
        if (!callee)
            continue;

        const struct ptx_operand *results = ptx_call_parts(&kernel->code.items[site]).results;
        for (size_t i = 0; i < MIN(results->count, callee->results.count); i++) {
            if (results->parts[i].index == byte.variable) {
                byte.variable = callee->results.items[i];
                return last_parameter_store(history, load, callee, byte);
            }
        }
    }
    return NO_INSTANCE;
}

struct instance history_parameter_store(const struct history *history, struct instance load,
                                        uint64_t offset) {
    uint32_t variable = ptx_address(history_instruction(history, load))->parts->index;
    struct parameter_byte byte = {variable, offset};

    if (history->kernel->variables.items[variable].is_formal)
        return argument_store(history, load, byte);
    return result_store(history, load, byte);
}

/* Several operands may pass through one mov, in a function that wasn't inlined. So they are found
 * in turn, from the last. */
struct instance history_operand_move(const struct history *history,
                                     const struct ptx_annotation *annotation, struct instance at,
                                     size_t n) {
    for (size_t i = annotation->operands.count; i-- > n && instance_exists(at);)
        at = history_last_execution(history, at, annotation->operands.items[i].site);
    return at;
}
